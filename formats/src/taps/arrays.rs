//! Picks the taps from among a file's named arrays.

use std::path::Path;

use super::Hints;
use crate::error::{bail, note};

/// The SKA model's names for a prototype, and for the same rounded to the firmware's bits.
const USUAL_NAMES: [&str; 2] = ["h", "hQ"];

/// Far more lists or statements than a file of filters has.
pub const MAX_ARRAYS: usize = 1 << 16;

/// A variable, a list or a column.
pub struct Array<T> {
    pub name: String,
    /// Whether it holds several numbers, and so could have been meant for the taps.
    pub is_candidate: bool,
    /// Its values, or why they are no taps and what to do.
    pub contents: Result<T, String>,
}

impl<T> Array<T> {
    /// Real numbers with these `dimensions`, which must make a vector.
    pub fn of_numbers(name: String, dimensions: &[usize], values: Result<T, String>) -> Self {
        let long_axes = dimensions.iter().filter(|&&size| size > 1).count();
        let contents = if long_axes > 1 {
            let size = Vec::from_iter(dimensions.iter().take(8).map(usize::to_string)).join(" × ");
            Err(format!(
                "{name} is {size}, and the order of its taps is ambiguous: save them as one vector, in time order"
            ))
        } else {
            values
        };
        Self { name, is_candidate: long_axes > 0, contents }
    }

    /// A string, a structure or the like.
    pub fn of_other(name: String) -> Self {
        let contents = Err(format!("{name} is no array of numbers: save the taps as one real vector"));
        Self { name, is_candidate: false, contents }
    }
}

/// Why a complex array called `name` is no filter.
pub fn complex(name: &str) -> String {
    format!("{name} is complex: give the prototype's real taps")
}

/// The array that the `hints` name; by default `h`, or else `hQ`, or else the only one.
pub fn choose<T>(mut arrays: Vec<Array<T>>, path: &Path, hints: &mut Hints) -> Result<T, String> {
    let place_of = |name: &str| arrays.iter().position(|array| array.name == name);
    let candidates = Vec::from_iter((0..arrays.len()).filter(|&place| arrays[place].is_candidate));
    let usable = candidates.iter().map(|&place| &arrays[place]).filter(|array| array.contents.is_ok());
    let remedy = match Vec::from_iter(usable.take(20).map(|array| &*array.name)).join(", ") {
        names if names.is_empty() => "save the taps as one real vector".into(),
        names => format!("pick one of {names} with --filter-variable"),
    };
    let place = match (hints.variable.take(), USUAL_NAMES.map(place_of), &candidates[..]) {
        (Some(name), ..) => {
            place_of(&name).ok_or_else(|| format!("there is no vector named {name}: {remedy}"))?
        }
        (None, [Some(place), Some(_)], _) => {
            note!(path, "h was taken and not hQ, which the SKA's model prefers (--filter-variable)");
            place
        }
        (None, [Some(place), _] | [_, Some(place)], _) | (None, _, &[place]) => place,
        (None, _, []) => bail!("there is no numeric vector: {remedy}"),
        (None, ..) => bail!("there are several arrays, and none is named h: {remedy}"),
    };
    arrays.swap_remove(place).contents
}
