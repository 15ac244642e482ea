use ipfb_signal::choice;
use serde::{Deserialize, Serialize};

/// What a requirement limits, relative to the largest sample or bin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Measure {
    /// Each sample of an impulse's response outside the exclusion.
    ImpulseMax,
    /// The sum of an impulse's samples outside the exclusion.
    ImpulseTotal,
    /// A tone's largest spur.
    ToneMax,
    /// The sum of a tone's spurs.
    ToneTotal,
}

/// One limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    /// The name that the verdict goes by.
    pub id: String,
    /// The requirement in words.
    #[serde(default)]
    pub text: String,
    /// The one telescope that it applies to, if it does not apply to all.
    pub telescope: Option<Telescope>,
    /// What it limits.
    pub measure: Measure,
    /// Samples closer than this to an impulse's true time are not judged, nor is the impulse itself.
    #[serde(default)]
    pub exclusion_us: f64,
    /// Samples further from the impulse than this are not judged, so that several requirements can make up one mask.
    pub until_us: Option<f64>,
    /// Near an impulse the limit is this times the distance, until that reaches `limit_db`.
    pub slope_db_per_us: Option<f64>,
    /// The flat limit.
    pub limit_db: f64,
}

choice! {
    /// Whose requirements apply.
    Telescope {
        /// The low-frequency array
        SkaLow = "ska-low",
        /// The dishes
        SkaMid = "ska-mid",
    }
}

impl Requirement {
    /// The limit at this distance from an impulse.
    pub fn limit_at(&self, microseconds: f64) -> f64 {
        self.slope_db_per_us.map_or(self.limit_db, |slope| self.limit_db.max(slope * microseconds))
    }

    /// The distance beyond which all samples are treated alike.
    pub fn flat_from_us(&self) -> f64 {
        let slope_end = self.slope_db_per_us.map_or(0.0, |slope| self.limit_db / slope);
        self.until_us.unwrap_or(self.exclusion_us.max(slope_end))
    }

    fn problem(&self) -> Option<&'static str> {
        let is_tone = matches!(self.measure, Measure::ToneMax | Measure::ToneTotal);
        let is_mask = self.measure == Measure::ImpulseMax;
        if !(-400.0..0.0).contains(&self.limit_db) {
            Some("limit_db must be negative, as in -60")
        } else if !(0.0..1e9).contains(&self.exclusion_us) || (is_tone && self.exclusion_us != 0.0) {
            Some("exclusion_us must be zero or more, and applies only to impulses")
        } else if self.slope_db_per_us.is_some_and(|slope| !(is_mask && (-1e9..0.0).contains(&slope))) {
            Some("slope_db_per_us must be negative, and applies only to impulse-max")
        } else if self.until_us.is_some_and(|until| !(is_mask && (self.exclusion_us..1e9).contains(&until))) {
            Some("until_us must lie beyond exclusion_us, and applies only to impulse-max")
        } else {
            None
        }
    }

    /// The verdict when no sample of any response lay where it applies, which is a failure.
    pub fn unmeasured(&self) -> Verdict {
        let from = self.exclusion_us;
        let place = match self.until_us {
            Some(until) => format!("no sample lies {from} to {until} µs from an impulse: widen that range"),
            None => format!("no sample lies {from} µs or more from an impulse: lower exclusion_us"),
        };
        self.verdict(f64::NAN, None, place)
    }

    /// The verdict on a measurement that was made `offset_us` from an impulse, or anywhere on a flat limit.
    pub fn verdict(&self, measured_db: f64, offset_us: Option<f64>, place: String) -> Verdict {
        let limit_db = offset_us.map_or(self.limit_db, |offset| self.limit_at(offset.abs()));
        let Self { id, text, .. } = self.clone();
        let margin_db = limit_db - measured_db;
        Verdict { id, text, limit_db, measured_db, margin_db, passed: margin_db >= 0.0, place }
    }
}

/// How a requirement fared at its worst.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The requirement's name.
    pub id: String,
    /// The requirement in words.
    pub text: String,
    /// The limit where the margin was least.
    pub limit_db: f64,
    /// The value where the margin was least.
    pub measured_db: f64,
    /// The limit less the value.
    pub margin_db: f64,
    /// Whether the margin is not negative.
    pub passed: bool,
    /// Where the margin was least, in words.
    pub place: String,
}

/// The requirements that apply, and the sample time that turns samples into their microseconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// The limits that apply to the telescope in hand.
    pub requirements: Vec<Requirement>,
    /// Microseconds between the channelizer's input samples.
    pub sample_time_us: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    requirement: Vec<Requirement>,
}

impl Limits {
    /// The SKA's requirements, as TOML.
    pub const SKA: &str = include_str!("../requirements.toml");

    /// The requirements of a TOML text that apply to a telescope.
    pub fn new(toml: &str, telescope: Telescope, sample_time_us: f64) -> Result<Self, String> {
        let mut requirements = toml::from_str::<File>(toml).map_err(|error| error.to_string())?.requirement;
        if let Some((id, problem)) = requirements.iter().find_map(|one| Some((&one.id, one.problem()?))) {
            return Err(format!("in requirement {id}, {problem}"));
        }
        requirements.retain(|requirement| requirement.telescope.is_none_or(|only| only == telescope));
        let none =
            || format!("none of the requirements applies to {telescope}: add one, or drop its telescope key");
        (!requirements.is_empty()).ok_or_else(none).map(|()| Self { requirements, sample_time_us })
    }

    /// A file that holds its requirements.
    pub fn to_toml(&self) -> String {
        toml::to_string(&File { requirement: self.requirements.clone() })
            .expect("requirements are plain data")
    }

    /// Whether a TOML text is a file of requirements, right or wrong.
    pub fn are_in(toml: &str) -> bool {
        toml.parse::<toml::Table>().is_ok_and(|table| table.contains_key("requirement"))
    }

    /// The requirements that limit one of `measures`.
    pub fn on(&self, measures: &[Measure]) -> impl Iterator<Item = &Requirement> {
        self.requirements.iter().filter(|requirement| measures.contains(&requirement.measure))
    }

    /// The requirements that impulses test.
    pub fn on_impulses(&self) -> impl Iterator<Item = &Requirement> {
        self.on(&[Measure::ImpulseMax, Measure::ImpulseTotal])
    }

    /// The requirements that tones test.
    pub fn on_tones(&self) -> impl Iterator<Item = &Requirement> {
        self.on(&[Measure::ToneMax, Measure::ToneTotal])
    }
}
