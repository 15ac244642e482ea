//! What a run was given, and the files that repeat it.

use ipfb_filters::Filter;
use ipfb_plan::{Cascade, Inversion};
use ipfb_purity::Limits;
use ipfb_settings::{Resolver, Settings};
use ipfb_signal::hexadecimal;
use sha2::{Digest, Sha256};

use crate::{Case, Job};

/// What a job was made from, which a report shows and JSON leaves out.
#[derive(Clone, Debug)]
pub struct Inputs {
    /// What was asked for.
    pub case: Case,
    /// The filterbanks, if its signal goes through any.
    pub cascade: Option<Cascade>,
    /// The inversion.
    pub inversion: Inversion,
    /// The limits, if it is a purity case.
    pub limits: Option<Limits>,
}

/// A file that a case reads.
#[derive(Clone, Debug, PartialEq)]
pub struct InputText {
    /// A name that follows from the text, so that cases share a file when they can.
    pub name: String,
    /// Its contents.
    pub text: String,
}

impl InputText {
    fn new(stem: &str, ending: &str, text: String) -> Self {
        Self { name: format!("{stem}-{}.{ending}", hexadecimal(&Sha256::digest(&text)[..4])), text }
    }

    /// The file of a filter's taps, with every digit.
    pub fn of_taps(filter: &Filter) -> Self {
        Self::new("taps", "txt", filter.taps().iter().map(|tap| format!("{tap:?}\n")).collect())
    }
}

impl Inputs {
    pub(crate) fn of(job: &Job) -> Self {
        Self {
            case: job.case.clone(),
            cascade: job.configuration.as_ref().map(|configuration| configuration.cascade.clone()),
            inversion: job.plan.inversion.clone(),
            limits: job.limits().cloned(),
        }
    }

    /// The case as TOML that needs only the files beside it, and those files.
    pub fn self_contained(&self) -> (String, Vec<InputText>) {
        let mut case = self.case.clone();
        let mut files = Vec::new();
        let mut keep = |file: InputText| Some(files.push_mut(file).name.clone().into());
        // Taps are written as plain decimals.
        case.settings = Settings { filter_variable: None, taps_base: None, taps_bits: None, ..case.settings };
        if let Some(filter) = self.given_filter() {
            case.settings.filter = keep(InputText::of_taps(&filter));
        }
        let station = self.cascade.as_ref().and_then(|cascade| cascade.station.as_ref());
        let is_given = case.settings.station_filter.is_some() || case.settings.station_taps.is_some();
        if let Some(station) = station.filter(|_| is_given) {
            case.settings.station_filter = keep(InputText::of_taps(&station.filter));
        }
        if let Some(limits) = &self.limits {
            case.keys.requirements = keep(InputText::new("requirements", "toml", limits.to_toml()));
        }
        (case.to_toml(), files)
    }

    /// The last filterbank's taps, unless the settings design them.
    fn given_filter(&self) -> Option<Filter> {
        let settings = &self.case.settings;
        (settings.filter.is_some() || settings.taps.is_some()).then_some(())?;
        match &self.cascade {
            Some(cascade) => Some(cascade.bank.filter.clone()),
            None => Resolver::new(settings).prototype().ok()?,
        }
    }
}
