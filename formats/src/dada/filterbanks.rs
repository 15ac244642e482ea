//! The keys that say which filterbanks the samples have passed.

use ipfb_plan::{ChannelOrder, Channelizer, Dc, RecordedBank};

use super::Header;

/// The keys of each filterbank, to which its number is added.
const STAGE_KEYS: &str = "NCHAN_PFB OVERSAMP NTAP COEFF IPFB_CHANNELIZER IPFB_ORDER IPFB_DELAY IPFB_MIXER_ORIGIN IPFB_GAIN IPFB_FIRST_CHANNEL";

/// Keys that describe the channels of a file, and of no file that has passed more or fewer filterbanks.
const CHANNEL_KEYS: [&str; 6] =
    ["OS_FACTOR", "NSTAGE", "PFB_NCHAN", "PFB_DC_CHAN", "START_CHANNEL", "END_CHANNEL"];

impl Header {
    pub(super) fn filterbanks(&self) -> Result<Vec<RecordedBank>, String> {
        let stages = self.get::<u8>("NSTAGE")?.map_or(1, usize::from).max(1);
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
        if is_from("LowCBF") {
            let (channels, kept, _) = Channelizer::LowCbf.firmware_sizes().expect("it is a firmware");
            last.channels.get_or_insert(channels);
            last.kept_channels.get_or_insert(kept);
            last.start_channel = Some(self.get("START_CHANNEL")?.unwrap_or(0));
        } else if is_from("MidCBF") || self.get("PFB_DC_CHAN") == Ok(Some(0)) {
            // No channel of a group need lie on a band's centre.
            last.dc = Some(Dc::BandCentre);
        }
        if last.start_channel.is_some() || last.dc.is_some() || is_from("MKBF") {
            last.order.get_or_insert(ChannelOrder::Ascending);
        }
        banks.retain(|bank| stages > 1 || *bank != RecordedBank::default());
        Ok(banks)
    }

    fn filterbank(&self, stage: usize) -> Result<RecordedBank, String> {
        let key = |name: &str| format!("{name}_{stage}");
        Ok(RecordedBank {
            channelizer: self.get(&key("IPFB_CHANNELIZER"))?,
            channels: self.get(&key("NCHAN_PFB"))?,
            first_channel: self.get::<i32>(&key("IPFB_FIRST_CHANNEL"))?.map(i64::from),
            oversampling: self.get(&key("OVERSAMP"))?,
            order: self.get(&key("IPFB_ORDER"))?,
            filter: self.filter(stage)?,
            delay: self.get(&key("IPFB_DELAY"))?,
            mixer_origin: self.get(&key("IPFB_MIXER_ORIGIN"))?,
            gain: self.get(&key("IPFB_GAIN"))?,
            ..RecordedBank::default()
        })
    }

    /// Records `banks`. If they are the ones that it describes already, its keys stay as their writer left them.
    pub(super) fn set_filterbanks(&mut self, banks: &[RecordedBank]) {
        let recorded = self.filterbanks().unwrap_or_default();
        if recorded == banks {
            return;
        }
        if recorded.len() != banks.len() {
            let is_of_stage = |(name, stage): (&str, &str)| {
                stage.parse::<u8>().is_ok() && STAGE_KEYS.split(' ').any(|known| known == name)
            };
            self.remove(|key| CHANNEL_KEYS.contains(&key) || key.rsplit_once('_').is_some_and(is_of_stage));
        }
        let Some(last) = banks.last() else { return };
        self.update("OS_FACTOR", last.oversampling);
        self.set("PFB_DC_CHAN", u8::from(last.dc.is_none()));
        self.update("PFB_NCHAN", last.kept_channels);
        // DSPSR wants the taps of each stage that this counts.
        self.update("NSTAGE", (banks.len() > 1 || last.filter.is_some()).then_some(banks.len()));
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
            bank.filter.iter().for_each(|filter| self.set_filter(stage, filter));
        }
    }
}
