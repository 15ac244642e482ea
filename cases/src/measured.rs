//! A run before it is judged, in a form that another machine can take whole.

use ipfb_bench::Throughput;
use ipfb_engine::EngineError;
use ipfb_pipeline::Error;
use ipfb_purity::{Curve, Limits, Purity};
use serde::{Deserialize, Serialize};

use crate::{Check, Detail, Profiles, Status};

/// What one job measured on one engine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measured {
    pub(crate) platform: Option<String>,
    result: Result<(Vec<Check>, Option<WholeDetail>), (Status, String)>,
}

/// A [`Detail`] with the data for its plots, which results leave out.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum WholeDetail {
    Purity(Box<Purity>, Vec<Curve>, Limits),
    Timing(Box<Profiles>),
    Throughput(Box<Throughput>),
}

impl From<Detail> for WholeDetail {
    fn from(detail: Detail) -> Self {
        match detail {
            Detail::Purity { mut purity, limits, .. } => {
                let curves = purity.curves_mut().map(std::mem::take).collect();
                Self::Purity(purity, curves, limits)
            }
            Detail::Timing { profiles } => Self::Timing(profiles),
            Detail::Throughput { throughput } => Self::Throughput(throughput),
        }
    }
}

impl From<WholeDetail> for Detail {
    fn from(detail: WholeDetail) -> Self {
        match detail {
            WholeDetail::Purity(mut purity, curves, limits) => {
                purity.curves_mut().zip(curves).for_each(|(place, curve)| *place = curve);
                Self::of_purity(*purity, limits)
            }
            WholeDetail::Timing(profiles) => Self::Timing { profiles },
            WholeDetail::Throughput(throughput) => Self::Throughput { throughput },
        }
    }
}

/// The checks of a run, and what else it measured.
pub type Findings = (Vec<Check>, Option<Detail>);

impl Measured {
    pub(crate) fn new(platform: Option<String>, result: Result<Findings, Error>) -> Self {
        let status = |error: &Error| match error {
            Error::Engine(EngineError::Unavailable(_) | EngineError::Unsupported(_)) => Status::NotRun,
            _ => Status::Failed,
        };
        let result = result.map(|(checks, detail)| (checks, detail.map(Into::into)));
        Self { platform, result: result.map_err(|error| (status(&error), error.to_string())) }
    }

    /// The findings, or what came of the run instead, and why.
    pub(crate) fn findings(self) -> Result<Findings, (Status, String)> {
        self.result.map(|(checks, detail)| (checks, detail.map(Into::into)))
    }
}
