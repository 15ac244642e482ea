//! Searches that start from a purity case: for the fastest block, and for the fewest bits.

use ipfb_bench::{Candidate, Machine, Sizes};
use ipfb_engine::EngineFactory;
use ipfb_pipeline::Error;
use ipfb_plan::Method;
use ipfb_purity::precision::{Aims, PrecisionStudy, Subject};
use ipfb_settings::{Purpose, Settings, Table};
use serde::Serialize;

use crate::{Case, Conditions, FORMAT_VERSION, Job};

/// What a search for the fastest settings found.
#[derive(Clone, Debug, Serialize)]
pub struct Tuning {
    format_version: u32,
    machine: Machine,
    /// The fastest candidate that has the margin in the full sweeps, if any has.
    pub winner: Option<Candidate>,
    /// The winner as the TOML of a case.
    pub case: Option<String>,
    /// All that were tried, fastest first.
    pub candidates: Vec<Candidate>,
    /// The margin that was asked for.
    #[serde(skip)]
    pub wanted_db: f64,
}

/// What only a purity case can do. The others panic.
impl Job {
    /// Searches the sizes of its method, or of `any_method`, for the fastest that has its margin on `engine`.
    pub fn tune(
        &self,
        engine: &dyn EngineFactory,
        any_method: bool,
        conditions: Conditions<'_>,
    ) -> Result<Tuning, Error> {
        self.case.settings.check_use(Purpose::Tune)?;
        let (setup, limits) = self.setup(engine, conditions);
        let wanted_db = self.margin_db();
        let methods = if any_method { Method::ALL } else { &[self.plan.inversion.method()] };
        let candidates = ipfb_bench::tune(&setup, self.configuration(), methods, limits, wanted_db)?;
        let winner = candidates
            .iter()
            .copied()
            .find(|candidate| candidate.is_confirmed && candidate.margin_db >= wanted_db);
        let case = winner.map(|winner| {
            let settings = settings_of(winner.sizes).over(self.case.settings.clone());
            Case { name: format!("{}-tuned", self.case.name), settings, ..self.case.clone() }.to_toml()
        });
        Ok(Tuning {
            format_version: FORMAT_VERSION,
            machine: Machine::this(),
            winner,
            case,
            candidates,
            wanted_db,
        })
    }

    /// Its study of bit widths.
    pub fn precision_study<'a>(
        &'a self,
        aims: &'a Aims,
        conditions: Conditions<'a>,
    ) -> Result<PrecisionStudy<'a>, Error> {
        let Conditions { options, progress, .. } = conditions;
        let limits = self.limits().expect("it is a purity case");
        PrecisionStudy::new(Subject { configuration: self.configuration(), limits, aims, options, progress })
    }
}

/// Sizes are serialised under the names of their settings.
fn settings_of(sizes: Sizes) -> Settings {
    toml::Table::try_from(sizes).ok().and_then(|keys| keys.try_into().ok()).expect("each size is a setting")
}
