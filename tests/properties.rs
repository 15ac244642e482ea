//! What must hold for any sizes, any input and any way of dividing the work.

use std::num::NonZeroUsize;

use ipfb::{
    Channelizer, Stream,
    engine::{EngineFactory, Options},
    engines,
    filters::Filter,
    pipeline::Driver,
    plan::{self, Dc, Filterbank, Geometry, Inversion, Plan, Window},
    reference::{self, Inverter, signals::gaussian_noise},
    signal::{Agreement, Complex32, Complex64, Oversampling, SampleFormat},
};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

fn ratio() -> impl Strategy<Value = Oversampling> {
    select(&["4/3", "8/7", "32/27", "5/4", "3/2", "2/1", "1/1", "7/5"][..])
        .prop_map(|text| text.parse().unwrap())
}

prop_compose! {
    fn geometry()(oversampling in ratio(), channels in 1..70usize, groups in 1..10usize, polarisations in 1..=2usize,
                  units in 1..14usize, share in 0.0..0.499) -> Geometry {
        let (fft_length, nu) = (units * oversampling.fft_length_unit(), oversampling.numerator());
        let overlap = (share * fft_length as f64) as usize / nu * nu;
        Geometry { channels, groups, polarisations, oversampling, fft_length, overlap }
    }
}

prop_compose! {
    fn inversion()(geometry in geometry(), dc in select(&[Dc::FirstChannel, Dc::Centre, Dc::BandCentre, Dc::BandEdge][..]),
                   is_tapered: bool, first_spectrum in 0..u64::MAX) -> Inversion {
        let mut inversion = Inversion { dc, ..Inversion::bare(geometry) };
        inversion.analysis.first_spectrum = first_spectrum;
        inversion.spectral_taper = if is_tapered { Window::Hann } else { Window::Flat };
        inversion
    }
}

prop_compose! {
    fn bank()(oversampling in ratio(), units in 1..6usize, taps in prop::collection::vec(0.1..1.0, 1..300),
              channelizer in select(&[plan::Channelizer::Low, plan::Channelizer::Mid][..]), kept in 0.0..2.0) -> Filterbank {
        let channels = units * oversampling.numerator();
        let kept_channels = Some((kept * channels as f64) as usize + 1).filter(|&kept| kept <= channels);
        let first_channel = kept_channels.map_or(0, |kept| -(kept as i64) / 2);
        let whole = Filterbank::new(channelizer, channels, oversampling, Filter::new(taps).unwrap()).unwrap();
        Filterbank { kept_channels, first_channel, ..whole }
    }
}

fn fast_engine() -> impl Strategy<Value = &'static str> {
    select(&["cpu", "cpu-staged"][..])
}

fn spectra(geometry: Geometry, seed: u64) -> Vec<Complex64> {
    gaussian_noise(seed).take(geometry.spectra_for(4) * geometry.width()).collect()
}

fn invert(
    engine: &dyn EngineFactory,
    inversion: &Inversion,
    options: Options,
    spectra: &[Complex64],
) -> Vec<Complex64> {
    let options = Options { stream_blocks: Some(4), ..options };
    Driver::new(engine, &Plan::new(inversion.clone()), &options).unwrap().invert(spectra, None).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_sizes_add_up(geometry in geometry(), blocks in 1..100usize) {
        prop_assert!(geometry.checked().is_ok() && geometry.kept_bins().is_multiple_of(2));
        prop_assert_eq!(geometry.kept_rows() + 2 * geometry.discarded_rows(), geometry.kept_bins());
        let spectra = geometry.spectra_for(blocks) as u64;
        prop_assert_eq!([geometry.blocks_in(spectra - 1), geometry.blocks_in(spectra)], [blocks as u64 - 1, blocks as u64]);
    }

    #[test]
    fn the_fft_lengths_that_a_refusal_names_do_work(geometry in geometry(), fft_length in 0..500usize) {
        let with = |fft_length| Geometry { fft_length, overlap: 0, ..geometry }.checked();
        if let Err(error) = with(fft_length) {
            let message = error.to_string();
            let named: Vec<usize> = message.rsplit("work").next().unwrap().split(' ').filter_map(|word| word.parse().ok()).collect();
            prop_assert!(!named.is_empty() && named.into_iter().all(|length| with(length).is_ok()), "{}", message);
        }
    }

    #[test]
    fn any_inversion_agrees_with_the_reference(inversion in inversion(), engine in fast_engine(), simd in select(engines::simd_levels())) {
        let (spectra, options) = (spectra(inversion.geometry, 1), Options { simd: Some(simd.into()), ..Options::default() });
        let output = invert(engines::by_name(engine).unwrap(), &inversion, options, &spectra);
        prop_assert!(Agreement::normalised(&output, &Inverter::new(&inversion).invert_all(&spectra)).relative_l2() < 1e-6);
    }

    #[test]
    fn inversion_is_linear(inversion in inversion(), engine in fast_engine(), (re, im) in (-3.0..3.0, -3.0..3.0)) {
        let run = |spectra: &[Complex64]| invert(engines::by_name(engine).unwrap(), &inversion, Options::default(), spectra);
        let mix = |a: &[Complex64], b: &[Complex64]| a.iter().zip(b).map(|(a, b)| a * Complex64::new(re, im) + b).collect::<Vec<_>>();
        let [a, b] = [1, 2].map(|seed| spectra(inversion.geometry, seed));
        prop_assert!(Agreement::normalised(&run(&mix(&a, &b)), &mix(&run(&a), &run(&b))).relative_l2() < 1e-6);
    }

    #[test]
    fn batches_and_threads_change_no_bit(inversion in inversion(), engine in fast_engine(), blocks in 1..4usize, threads in 2..6usize) {
        let (spectra, engine) = (spectra(inversion.geometry, 1), engines::by_name(engine).unwrap());
        let options = |blocks, threads| Options { batch_blocks: NonZeroUsize::new(blocks), threads: NonZeroUsize::new(threads), ..Options::default() };
        prop_assert!(invert(engine, &inversion, options(4, 1), &spectra) == invert(engine, &inversion, options(blocks, threads), &spectra));
    }

    #[test]
    fn a_stream_gives_the_same_bits_however_it_is_cut(
        inversion in inversion(), engine in fast_engine(), cuts in prop::collection::vec(0..150usize, 0..12),
    ) {
        let (spectra, engine) = (spectra(inversion.geometry, 1), engines::by_name(engine).unwrap());
        let options = Options { input: SampleFormat::F64, batch_blocks: NonZeroUsize::new(2), ..Options::default() };
        let mut stream = Stream::new(engine, &Plan::new(inversion.clone()), &options).unwrap();
        let (mut rest, mut pieces) = (&spectra[..], Vec::<Complex64>::new());
        for cut in cuts.into_iter().chain([spectra.len()]) {
            pieces.extend(stream.push(rest.split_off(..rest.len().min(cut * inversion.geometry.width())).unwrap()).unwrap());
        }
        prop_assert!(pieces == invert(engine, &inversion, options, &spectra));
    }

    #[test]
    fn a_stream_names_any_sample_that_is_not_finite(inversion in inversion(), place: prop::sample::Index, cut in 1..150usize) {
        let (geometry, mut spectra) = (inversion.geometry, spectra(inversion.geometry, 1));
        let place = place.index(spectra.len());
        spectra[place].im = f64::INFINITY;
        let options = Options { input: SampleFormat::F64, stream_blocks: Some(4), ..Options::default() };
        let mut stream = Stream::new(engines::DEFAULT, &Plan::new(inversion), &options).unwrap();
        let pushed = spectra.chunks(cut * geometry.width()).try_for_each(|piece| stream.push(piece).map(drop::<Vec<Complex32>>));
        let named = format!("at time {}, channel {},", place / geometry.width(), place % geometry.width() / geometry.polarisations);
        prop_assert!(pushed.is_err_and(|error| error.to_string().contains(&named)));
    }

    #[test]
    fn some_output_channels_alone_have_the_bits_that_they_have_in_the_whole(inversion in inversion(), first: prop::sample::Index) {
        let (geometry, spectra) = (inversion.geometry, spectra(inversion.geometry, 1));
        let first = first.index(geometry.groups);
        let from_first = |values: &[Complex64], each: usize| -> Vec<Complex64> {
            values.chunks(geometry.groups * each).flat_map(|row| &row[first * each..]).copied().collect()
        };
        let whole = invert(engines::DEFAULT, &inversion, Options::default(), &spectra);
        let options = Options { whole_groups: Some(geometry.groups), ..Options::default() };
        let part = from_first(&spectra, geometry.channels * geometry.polarisations);
        let part = invert(engines::DEFAULT, &inversion.of_groups(first..geometry.groups), options, &part);
        prop_assert!(part == from_first(&whole, geometry.polarisations));
    }

    #[test]
    fn the_channelizer_agrees_with_the_reference_however_its_input_is_cut(
        bank in bank(), length in 0..1500usize, cuts in prop::collection::vec(0..200usize, 0..12), threads in 1..4usize,
        simd in select(engines::simd_levels()),
    ) {
        let input: Vec<Complex64> = gaussian_noise(3).take(length).collect();
        let options = Options { threads: NonZeroUsize::new(threads), simd: Some(simd.into()), ..Options::default() };
        let mut channelizer = Channelizer::new(&bank.clone().into(), 1, 1, &options).unwrap();
        let (whole, expected) = (channelizer.channelize(&input), reference::channelize(&bank, &input));
        prop_assert_eq!(whole.len(), expected.len());
        prop_assert!(expected.is_empty() || Agreement::normalised(&whole, &expected).relative_l2() < 1e-6);

        let (mut rest, mut pieces) = (&input[..], Vec::new());
        for cut in cuts.into_iter().chain([length]) {
            pieces.extend_from_slice(channelizer.push(rest.split_off(..cut.min(rest.len())).unwrap()));
        }
        pieces.extend_from_slice(channelizer.finish());
        prop_assert!(pieces == whole);
    }
}
