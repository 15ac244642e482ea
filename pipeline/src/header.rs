//! What a DADA header says about the filterbanks that its samples have passed, and where they lie in the sky.

use std::ops::Range;

use ipfb_formats::{
    Reader, Shape,
    dada::{Header, Observation},
};
use ipfb_plan::{Bank, ChannelOrder, ChannelRange, Dc, Inversion, Preset, Settings, SettingsError, Timing};
use ipfb_signal::{Exact, Oversampling};

use crate::{Error, in_file};

/// The keys of each filterbank, to which its number is added.
const STAGE_KEYS: [&str; 9] = [
    "IPFB_FIRST_CHANNEL_",
    "NCHAN_PFB_",
    "OVERSAMP_",
    "NTAP_",
    "COEFF_",
    "IPFB_ORDER_",
    "IPFB_DELAY_",
    "IPFB_MIXER_ORIGIN_",
    "IPFB_GAIN_",
];

/// Keys that describe the channels of a file, and of no file made from it.
const CHANNEL_KEYS: [&str; 7] =
    ["OS_FACTOR", "NSTAGE", "PFB_NCHAN", "PFB_DC_CHAN", "START_CHANNEL", "END_CHANNEL", "IPFB_DC"];

fn stages(header: &Header) -> Result<usize, String> {
    Ok(header.get::<u8>("NSTAGE")?.map_or(usize::from(header.text("OS_FACTOR").is_some()), usize::from))
}

fn order(header: &Header, stage: usize) -> Result<Option<ChannelOrder>, String> {
    header.get(&format!("IPFB_ORDER_{stage}"))
}

/// Whether the channels are still the ones that this beamformer made.
fn is_straight_from(header: &Header, instrument: &str) -> bool {
    header.is_from(instrument) && header.text("NSTAGE").is_none() && header.text("IPFB_INVERTED").is_none()
}

/// The number of the file's first channel in SKA-Low's whole band, which says where its groups start.
pub(crate) fn start_channel(reader: &Reader) -> Result<Option<usize>, String> {
    let header = reader.header().filter(|header| is_straight_from(header, "LowCBF"));
    header.map(|header| Ok(header.get("START_CHANNEL")?.unwrap_or(0))).transpose()
}

/// What a beamformer's name says about its channels, which its headers do not.
fn implied_settings(header: &Header) -> Settings {
    let ascending = Settings { channel_order: Some(ChannelOrder::Ascending), ..Settings::default() };
    if is_straight_from(header, "LowCBF") {
        let Settings { channels, kept_channels, .. } = Preset::SkaLowCbf.settings().with_preset();
        Settings { channels, kept_channels, ..ascending }
    } else if is_straight_from(header, "MidCBF") || header.get("PFB_DC_CHAN") == Ok(Some(0)) {
        // No channel of a group need lie on a band's centre.
        Settings { dc: Some(Dc::BandCentre), ..ascending }
    } else if is_straight_from(header, "MKBF") {
        ascending
    } else {
        Settings::default()
    }
}

/// The first of two filterbanks, if ipfb recorded both and their channels form one even grid.
fn station_settings(header: &Header, channels: usize) -> Result<Option<Settings>, String> {
    if stages(header)? != 2
        || order(header, 0)? != Some(ChannelOrder::Ascending)
        || order(header, 1)? != Some(ChannelOrder::Ascending)
    {
        return Ok(None);
    }
    let [size, fine, kept] =
        [header.require::<u32>("NCHAN_PFB_0")?, header.require("NCHAN_PFB_1")?, header.require("PFB_NCHAN")?]
            .map(|size| size as usize);
    let ratio: Oversampling = header.require("OVERSAMP_0")?;
    if size == 0
        || kept == 0
        || kept * ratio.numerator() != fine * ratio.denominator()
        || !(1..=size).contains(&(channels / kept))
    {
        return Ok(None);
    }
    let first = header.require::<i64>("IPFB_FIRST_CHANNEL_0")?.rem_euclid(size as i64) as usize;
    let timing = Timing {
        delay: header.require("IPFB_DELAY_0")?,
        mixer_origin: header.require("IPFB_MIXER_ORIGIN_0")?,
        gain: header.require("IPFB_GAIN_0")?,
    };
    Ok(Some(Settings {
        station_channels: Some(ChannelRange { first, last: (first + channels / kept - 1) % size }),
        station_size: Some(size),
        station_oversampling: Some(ratio),
        station_taps: Some(
            header
                .filter(0)?
                .ok_or("the header has no COEFF_0: add it, or set NSTAGE to describe one filterbank")?,
        ),
        station_timing: Some(timing),
        ..Settings::default()
    }))
}

/// Where the spectra of an inversion lie in the sky, as the settings that dedispersion needs.
pub(crate) fn sky_settings(observation: &Observation, inversion: &Inversion) -> Settings {
    let channels = inversion.geometry.channels * inversion.geometry.groups;
    let spacing = channel_spacing(observation, channels, inversion.geometry.oversampling);
    let to_zero = halves(to_first_bank(inversion)) * spacing.clone();
    Settings {
        sky_frequency: observation.frequency.clone().map(|frequency| (frequency + to_zero).to_f64()),
        sample_time: Some(1.0 / (spacing.abs() * inversion.last_bank_channels()).to_f64()),
        lower_sideband: Some(spacing < Exact::default()),
        ..Settings::default()
    }
}

/// The half channels from FREQ to the zero frequency of the first filterbank.
fn to_first_bank(inversion: &Inversion) -> i64 {
    let channels = (inversion.geometry.channels * inversion.geometry.groups) as i64;
    if inversion.analysis.order == ChannelOrder::Fft {
        0
    } else {
        1 - channels - 2 * inversion.analysis.first_channel
    }
}

/// The user's settings, with the gaps filled from what a recording says about its last filterbank.
pub(crate) fn recorded_settings(reader: &Reader, given: &Settings) -> Result<Settings, Error> {
    let (Some(header), Some(observation)) = (reader.header(), reader.observation()?) else {
        return Ok(given.clone());
    };
    let read = || -> Result<Settings, String> {
        let stage = stages(header)?.saturating_sub(1);
        let key = |name: &str| format!("{name}_{stage}");
        let channels = header.get(&key("NCHAN_PFB"))?;
        let all_channels = given.channels.or(channels).or(given.with_preset().channels);
        Ok(Settings {
            channels,
            kept_channels: header.get("PFB_NCHAN")?.filter(|&kept| Some(kept) != all_channels),
            oversampling: header.get("OS_FACTOR")?.or(header.get(&key("OVERSAMP"))?),
            taps: header.filter(stage)?,
            channel_order: order(header, stage)?,
            first_spectrum: Some(observation.samples_before),
            delay: header.get(&key("IPFB_DELAY"))?,
            mixer_origin: header.get(&key("IPFB_MIXER_ORIGIN"))?,
            gain: header.get(&key("IPFB_GAIN"))?,
            ..station_settings(header, reader.shape().channels)?.unwrap_or_default()
        })
    };
    Ok(given.clone().over(read().map_err(in_file(reader))?.over(implied_settings(header))))
}

/// A recording's own observation, or else that of [`synthetic_observation`].
pub(crate) fn observation(
    reader: &Reader,
    settings: &Settings,
    samples_apart: usize,
) -> Result<Observation, Error> {
    reader.observation()?.map_or_else(|| Ok(synthetic_observation(settings, samples_apart)?), Ok)
}

/// From one of a recording's `channels` to the next, in MHz.
pub(crate) fn channel_spacing(
    observation: &Observation,
    channels: usize,
    oversampling: Oversampling,
) -> Exact {
    observation
        .bandwidth
        .clone()
        .map_or_else(|| spacing(observation, ratio(oversampling)), |all| all / channels)
}

fn ratio(oversampling: Oversampling) -> Exact {
    Exact::from(oversampling.numerator()) / oversampling.denominator()
}

/// The observation of samples that come with no header, `samples_apart` of the channelizer's input apart.
pub fn synthetic_observation(
    settings: &Settings,
    samples_apart: usize,
) -> Result<Observation, SettingsError> {
    let missing = "a DADA file needs a sample time: give --sample-time or a --preset, or write a .npy file";
    let microseconds =
        settings.checked_sample_time()?.ok_or_else(|| SettingsError::new("sample_time", missing))?;
    let sample_time = microseconds
        .to_string()
        .parse::<Exact>()
        .map_err(|error| SettingsError::new("sample_time", error))?;
    let sample_time = sample_time * samples_apart;
    Ok(Observation { start: None, samples_before: 0, sample_time, frequency: None, bandwidth: None })
}

fn halves(count: i64) -> Exact {
    Exact::ratio(count.into(), 2)
}

/// The spacing of channels that are `per_rate` to the sample rate, negative for a lower sideband.
fn spacing(observation: &Observation, per_rate: Exact) -> Exact {
    let is_lower = observation.bandwidth.as_ref().is_some_and(|bandwidth| *bandwidth < Exact::default());
    Exact::from(if is_lower { -1 } else { 1 }) / (observation.sample_time.clone() * per_rate)
}

/// Turns the header of a recording into that of what `bank` makes of each channel.
pub(crate) fn channelized(
    mut header: Header,
    input: Observation,
    Shape { channels: coarse, is_real, .. }: Shape,
    bank: &Bank,
) -> Result<(Header, Observation), String> {
    let (stage, kept, timing) = (stages(&header)?, bank.output_channels(), bank.timing());
    if header.text("IPFB_DC").is_some() {
        return Err("its zero frequency is at the band's edge, so its channels would be out of order: invert it again \
                    with the default --dc"
            .into());
    }
    let fine = spacing(&input, bank.channels.into());
    let bandwidth = fine.clone() * (kept * coarse);
    let is_even = |stated: &Exact| (stated.clone() - bandwidth.clone()).abs() * 1_000_000 < bandwidth.abs();
    let is_ascending = stage == 0 || order(&header, stage - 1)? != Some(ChannelOrder::Fft);
    if coarse > 1 && !(is_ascending && input.bandwidth.as_ref().is_none_or(is_even)) {
        return Err(format!(
            "{kept} of {} channels from each of these {coarse} would not form the even, ascending grid that a DADA \
             header describes: use --kept-channels to keep one channel's width, or write a .npy file",
            bank.channels
        ));
    }
    let offset = match bank.order() {
        ChannelOrder::Fft => halves(kept as i64 * (1 - coarse as i64)),
        // Real samples start at the band's edge, which becomes the first channel's centre.
        ChannelOrder::Ascending if is_real => halves(kept as i64 - 1) - halves(bank.channels as i64) / 2,
        ChannelOrder::Ascending => halves(2 * bank.first_channel + kept as i64 - 1),
    };
    let mut output = Observation {
        sample_time: input.sample_time.clone() * bank.step(),
        frequency: input.frequency.clone().map(|centre| centre + offset * fine),
        bandwidth: Some(bandwidth),
        ..input.clone()
    };
    output.advance(input.sample_time * halves((2.0 * timing.delay) as i64));
    header.remove(|key| CHANNEL_KEYS.contains(&key));
    output.write(&mut header)?;
    header.set("OS_FACTOR", bank.oversampling);
    header.set("PFB_DC_CHAN", 1);
    header.set("PFB_NCHAN", kept);
    header.set("NSTAGE", stage + 1);
    header.set(&format!("NCHAN_PFB_{stage}"), bank.channels);
    header.set(&format!("OVERSAMP_{stage}"), bank.oversampling);
    header.set(&format!("IPFB_ORDER_{stage}"), bank.order());
    header.set(&format!("IPFB_DELAY_{stage}"), timing.delay);
    header.set(&format!("IPFB_MIXER_ORIGIN_{stage}"), timing.mixer_origin);
    header.set(&format!("IPFB_GAIN_{stage}"), format_args!("{:e}", timing.gain));
    header.set(&format!("IPFB_FIRST_CHANNEL_{stage}"), bank.first_channel);
    header.set_filter(stage, &bank.filter);
    Ok((header, output))
}

/// The group that each output channel of a DADA file is made from.
///
/// DADA's channels ascend, so those that are cut from a bank in FFT order are rotated to start at its lowest.
pub(crate) fn ascending_groups(inversion: &Inversion) -> Result<Vec<usize>, SettingsError> {
    let (groups, all) =
        (inversion.analysis.kept_channels / inversion.geometry.channels, 0..inversion.geometry.groups);
    match inversion.analysis.order {
        ChannelOrder::Fft if groups > 1 && groups % 2 == 1 => Err(SettingsError::new(
            "output_channels",
            format!(
                "one of {groups} output channels in FFT order would hold both edges of the band, which a DADA \
                 header cannot say: use an even number, or write a .npy file"
            ),
        )),
        ChannelOrder::Fft => {
            Ok(all.map(|output| output / groups * groups + (output + groups / 2) % groups).collect())
        }
        ChannelOrder::Ascending => Ok(all.collect()),
    }
}

/// Turns the header of spectra into that of their inversion from `first_block` on, for some of its `outputs`.
pub(crate) fn inverted(
    mut header: Header,
    input: Observation,
    inversion: &Inversion,
    (first_block, outputs): (u64, Range<usize>),
) -> Result<Header, String> {
    let sources = ascending_groups(inversion).map_err(|error| error.to_string())?;
    let (geometry, analysis) = (inversion.geometry, &inversion.analysis);
    let [joined, groups] = [geometry.channels, outputs.len()].map(|count| count as i64);
    let ratio = ratio(geometry.oversampling);
    let fine = channel_spacing(&input, geometry.channels * geometry.groups, geometry.oversampling);
    // All in half channels, from FREQ to the first bank's centre, to its first group's, to the middle group's.
    let to_bank = to_first_bank(inversion);
    let to_group =
        inversion.zero_frequency(sources[0]) + if inversion.dc == Dc::BandEdge { joined } else { 0 };
    let offset = halves(to_bank + to_group + joined * (2 * outputs.start as i64 + groups - 1)) * fine.clone();
    let mut output = Observation {
        sample_time: input.sample_time.clone() * ratio.clone() / joined,
        frequency: input.frequency.clone().map(|frequency| frequency + offset),
        bandwidth: Some(fine * (joined * groups)),
        ..input.clone()
    };
    let half_samples = halves(i64::from(analysis.timing().delay.fract() != 0.0)) * ratio / analysis.channels;
    output.advance(
        input.sample_time * (Exact::from(first_block) * geometry.hop() + geometry.overlap - half_samples),
    );
    header
        .remove(|key| CHANNEL_KEYS.contains(&key) || STAGE_KEYS.iter().any(|start| is_stage_key(key, start)));
    output.write(&mut header)?;
    header.set("IPFB_INVERTED", geometry.channels);
    if let Some(dedispersion) = &inversion.dedispersion {
        header.set("IPFB_DM", dedispersion.dm);
        header.set("IPFB_DM_FREQ", dedispersion.centres[sources[outputs.start]]);
    }
    if inversion.dc == Dc::BandEdge {
        header.set("IPFB_DC", inversion.dc);
    }
    Ok(header)
}

fn is_stage_key(key: &str, start: &str) -> bool {
    key.strip_prefix(start).is_some_and(|stage| stage.parse::<u8>().is_ok())
}
