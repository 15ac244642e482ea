//! Judges SKA-Low's inversion against the SKA's limits, at several overlaps.

use ipfb::{
    Options, Preset, Settings,
    cases::{Conditions, Job, Keys, Status},
    engines,
};

fn main() -> Result<(), ipfb::cases::CaseError> {
    let (options, mut passing) = (Options::default(), Vec::new());
    for overlap in [4, 16, 48] {
        let settings =
            Settings { preset: Some(Preset::SkaLow), overlap: Some(overlap), ..Settings::default() };
        let outcome =
            Job::purity(settings, Keys::default())?.run(engines::DEFAULT, Conditions::new(&options));
        println!("overlap {overlap}: {}", outcome.status.text());
        for check in &outcome.checks {
            println!("  {} {:.1} dB, a margin of {:.1}", check.name, check.measured, check.margin());
        }
        passing.extend((outcome.status == Status::Passed).then_some(overlap));
    }
    assert!(passing.contains(&48) && !passing.contains(&4));
    Ok(())
}
