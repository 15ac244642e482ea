//! Writes what the SKA's voltage recorder would, with none of ipfb's own code for it.

use ipfb::{formats::dada::Header, signal::Complex64};

use crate::support::Workspace;

pub struct Recording {
    keys: [String; 2],
    pub is_polarisation_first: bool,
}

impl Recording {
    pub fn new(data_keys: &str, weights_keys: &str) -> Self {
        Self { keys: [data_keys.into(), weights_keys.into()], is_polarisation_first: false }
    }

    /// Writes `data.dada` and `weights.dada`, from `value(time, 2·channel + polarisation)` of magnitude up to 1.
    pub fn write(
        &self,
        work: &Workspace,
        times: usize,
        value: impl Fn(usize, usize) -> Complex64,
        is_lost: impl Fn(usize, usize) -> bool,
    ) {
        let header = Header::parse(self.keys[0].as_bytes());
        let [channels, bits, packet_channels, heap_times] =
            ["NCHAN", "NBIT", "UDP_NCHAN", "UDP_NSAMP"].map(|key| header.require::<usize>(key).unwrap());
        let (mut data, mut weights) = (Vec::new(), Vec::new());
        for (heap, packet) in (0..times / heap_times)
            .flat_map(|heap| (0..channels / packet_channels).map(move |packet| (heap, packet)))
        {
            let scale = (70 + (7 * heap + 13 * packet) % 50) as f64 * if bits == 8 { 1.0 } else { 256.0 };
            weights.extend(if is_lost(heap, packet) { f32::NAN } else { scale as f32 }.to_le_bytes());
            weights.extend(vec![0xFF; 2 * packet_channels]);
            for run in 0..2 * packet_channels {
                let within = if self.is_polarisation_first {
                    run % packet_channels * 2 + run / packet_channels
                } else {
                    run
                };
                for time in heap * heap_times..(heap + 1) * heap_times {
                    let sample = value(time, 2 * packet * packet_channels + within) * scale;
                    [sample.re, sample.im]
                        .iter()
                        .for_each(|part| data.extend(&(part.round() as i16).to_le_bytes()[..bits / 8]));
                }
            }
        }
        work.write_dada("data.dada", &self.keys[0], &data);
        work.write_dada("weights.dada", &self.keys[1], &weights);
    }
}
