//! The keys that say which filterbanks the samples have passed.

use ipfb_plan::{Beamformer, ChannelOrder, Channelizer, Dc, RecordedBank};

use super::Header;

/// The keys of each filterbank, to which its number is added.
const STAGE_KEYS: &str = "NCHAN_PFB OVERSAMP NTAP COEFF IPFB_CHANNELIZER IPFB_ORDER IPFB_DELAY IPFB_MIXER_ORIGIN IPFB_GAIN IPFB_FIRST_CHANNEL";

/// Keys that describe the channels of a file, and of no file that has passed more or fewer filterbanks.
const CHANNEL_KEYS: [&str; 7] =
    ["OS_FACTOR", "NSTAGE", "IPFB_NSTAGE", "PFB_NCHAN", "PFB_DC_CHAN", "START_CHANNEL", "END_CHANNEL"];

impl Header {
    pub(super) fn filterbanks(&self) -> Result<Vec<RecordedBank>, String> {
        let mut banks = self.filterbanks_but_taps()?;
        for (stage, bank) in banks.iter_mut().enumerate() {
            bank.filter = self.filter(stage)?;
        }
        Ok(banks)
    }

    /// The taps are left out because they take long to parse.
    fn filterbanks_but_taps(&self) -> Result<Vec<RecordedBank>, String> {
        let stages = self.get::<u8>("IPFB_NSTAGE")?.or(self.get("NSTAGE")?).map_or(1, usize::from).max(1);
        let mut banks = (0..stages).map(|stage| self.filterbank(stage)).collect::<Result<Vec<_>, _>>()?;
        let last = &mut banks[stages - 1];
        last.kept_channels = self.get("PFB_NCHAN")?;
        last.oversampling = self.get("OS_FACTOR")?.or(last.oversampling);

        // A beamformer's name says more of its channels than its headers do, for as long as they are still its own.
        let is_from = |instrument: &str| {
            let is_named =
                |key: &&str| self.text(key).is_some_and(|name| name.eq_ignore_ascii_case(instrument));
            let is_changed = stages > 1 || self.text("IPFB_INVERTED").is_some();
            ["INSTRUMENT", "IPFB_INSTRUMENT"].iter().any(is_named) && !is_changed
        };
        let beamformers = [("LowCBF", Beamformer::LowCbf), ("MidCBF", Beamformer::MidCbf)];
        last.beamformer = beamformers.into_iter().find_map(|(name, found)| is_from(name).then_some(found));
        if let Some(beamformer) = last.beamformer {
            last.channels.get_or_insert(beamformer.channels());
            last.start_channel = Some(self.get("START_CHANNEL")?.unwrap_or(0));
        }
        if last.beamformer == Some(Beamformer::LowCbf) {
            let (_, kept, _) = Channelizer::LowCbf.firmware_sizes().expect("it is a firmware");
            last.kept_channels.get_or_insert(kept);
        } else if last.beamformer.is_some() || self.get("PFB_DC_CHAN") == Ok(Some(0)) {
            // No channel of a group need lie on a band's centre.
            last.dc = Some(Dc::BandCentre);
        }
        if last.beamformer.is_some() || last.dc.is_some() || is_from("MKBF") {
            last.order.get_or_insert(ChannelOrder::Ascending);
        }
        banks.retain(|bank| stages > 1 || self.has_taps(0) || *bank != RecordedBank::default());
        Ok(banks)
    }

    fn has_taps(&self, stage: usize) -> bool {
        self.text(&format!("COEFF_{stage}")).is_some()
    }

    fn filterbank(&self, stage: usize) -> Result<RecordedBank, String> {
        let key = |name: &str| format!("{name}_{stage}");
        Ok(RecordedBank {
            channelizer: self.get(&key("IPFB_CHANNELIZER"))?,
            channels: self.get(&key("NCHAN_PFB"))?,
            first_channel: self.get::<i32>(&key("IPFB_FIRST_CHANNEL"))?.map(i64::from),
            oversampling: self.get(&key("OVERSAMP"))?,
            order: self.get(&key("IPFB_ORDER"))?,
            delay: self.get(&key("IPFB_DELAY"))?,
            mixer_origin: self.get(&key("IPFB_MIXER_ORIGIN"))?,
            gain: self.get(&key("IPFB_GAIN"))?,
            ..RecordedBank::default()
        })
    }

    /// Records `banks`. If they are the ones that it describes already, only the taps are written anew.
    pub(super) fn set_filterbanks(&mut self, banks: &[RecordedBank]) {
        let recorded = self.filterbanks_but_taps().unwrap_or_default();
        let is_same = |stage: usize| {
            let bank = &banks[stage];
            self.has_taps(stage) == bank.filter.is_some()
                && recorded[stage] == RecordedBank { filter: None, ..bank.clone() }
        };
        let is_recounted = recorded.len() != banks.len();
        if is_recounted || !(0..banks.len()).all(is_same) {
            self.describe_filterbanks(banks, is_recounted);
        }
        // DSPSR wants the taps of each stage that NSTAGE counts.
        let has_all_taps = !banks.is_empty() && banks.iter().all(|bank| bank.filter.is_some());
        self.update("NSTAGE", has_all_taps.then_some(banks.len()));
        self.update("IPFB_NSTAGE", (!has_all_taps && banks.len() > 1).then_some(banks.len()));
        for (stage, bank) in banks.iter().enumerate() {
            bank.filter.iter().for_each(|filter| self.set_filter(stage, filter));
        }
    }

    fn describe_filterbanks(&mut self, banks: &[RecordedBank], is_recounted: bool) {
        if is_recounted {
            let is_of_stage = |(name, stage): (&str, &str)| {
                stage.parse::<u8>().is_ok() && STAGE_KEYS.split(' ').any(|known| known == name)
            };
            self.remove(|key| CHANNEL_KEYS.contains(&key) || key.rsplit_once('_').is_some_and(is_of_stage));
        }
        let Some(last) = banks.last() else { return };
        self.update("OS_FACTOR", last.oversampling);
        self.set("PFB_DC_CHAN", u8::from(last.dc.is_none()));
        self.update("PFB_NCHAN", last.kept_channels);
        for (stage, bank) in banks.iter().enumerate() {
            let key = |name: &str| format!("{name}_{stage}");
            self.update(&key("NCHAN_PFB"), bank.channels);
            self.update(&key("OVERSAMP"), bank.oversampling);
            self.update(&key("IPFB_CHANNELIZER"), bank.channelizer);
            self.update(&key("IPFB_ORDER"), bank.order);
            self.update(&key("IPFB_DELAY"), bank.delay);
            self.update(&key("IPFB_MIXER_ORIGIN"), bank.mixer_origin);
            self.update(&key("IPFB_GAIN"), bank.gain.map(|gain| format!("{gain:e}")));
            self.update(&key("IPFB_FIRST_CHANNEL"), bank.first_channel);
        }
    }
}
