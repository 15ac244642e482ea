use serde_json::json;

use crate::support::Workspace;

/// A windowed sinc for 8 channels, in 18 bits.
fn taps() -> Vec<i32> {
    Vec::from_fn(97, |tap| {
        let angle = (tap as f64 - 48.0) * std::f64::consts::PI / 6.0 + 1e-9;
        (120_000.0 * angle.sin() / angle * (0.54 + 0.46 * (angle / 8.0).cos())).round() as i32
    })
}

fn listed(separator: &str, word: impl Fn(usize, i32) -> String) -> String {
    Vec::from_iter(taps().into_iter().enumerate().map(|(index, tap)| word(index, tap))).join(separator)
}

fn decimal(separator: &str) -> String {
    listed(separator, |_, tap| tap.to_string())
}

fn binary(separator: &str) -> String {
    listed(separator, |_, tap| format!("{:018b}", tap & 0x3FFFF))
}

/// A MAT v5 file of arrays of doubles, each with its name and its number of columns.
fn mat(arrays: &[(&str, u32, &[i32])]) -> Vec<u8> {
    let mut file = format!("{:<124}\0\x01IM", "MATLAB 5.0 MAT-file").into_bytes();
    for &(name, columns, values) in arrays {
        let count = values.len() as u32;
        let head = [14, 56 + 8 * count, 6, 8, 6, 0, 5, 8, count / columns, columns, 1, name.len() as u32];
        file.extend(head.map(u32::to_le_bytes).concat());
        file.extend(format!("{name:\0<8}").bytes());
        file.extend([9, 8 * count].map(u32::to_le_bytes).concat());
        file.extend(values.iter().flat_map(|&value| f64::from(value).to_le_bytes()));
    }
    file
}

fn assert_reads(work: &Workspace, arguments: &str) {
    let expected = json!({"taps": 97, "centre": 48.0, "sum": f64::from(taps().iter().sum::<i32>())});
    assert_eq!(work.json(&format!("info {arguments}")), expected, "{arguments}");
}

#[test]
fn what_design_tools_export_gives_the_same_taps() {
    let work = Workspace::new();
    let octave = "# Created by Octave\n# name: n\n# type: scalar\n8\n\n\n# name: h\n# type: matrix\n# rows: 97\n# columns: 1";
    for (name, text) in [
        ("plain.txt", decimal("\n")),
        ("decimal.coe", format!("; a comment\nradix=10;\ncoefdata=\n{};", decimal(",\n"))),
        ("one-line.coe", format!("radix=10; coefdata= {};", decimal(",\n"))),
        (
            "binary.coe",
            format!("memory_initialization_radix = 2;\nmemory_initialization_vector =\n{};", binary(",\n")),
        ),
        ("octave.mat", format!("{octave}\n{}\n\n", decimal("\n"))),
        ("indexed.csv", format!("index,tap\n{}", listed("\n", |index, tap| format!("{index},{tap}")))),
        ("taps.h", format!("static const int taps[97] = {{\n{}\n}};", decimal(",\n"))),
    ] {
        work.write(name, text);
        assert_reads(&work, name);
    }
    work.refuses("info plain.txt --taps-base 16", "--taps-base has no effect");
    work.refuses("info plain.txt --filter-variable h", "--filter-variable has no effect");
    work.refuses("info decimal.coe --taps-bits 18", "--taps-bits has no effect");
}

#[test]
fn what_is_ambiguous_gets_a_message_whose_remedy_works() {
    let work = Workspace::new();
    work.write("binary.mem", binary("\n"));
    work.refuses("info binary.mem", "give --taps-base 2");
    assert_reads(&work, "binary.mem --taps-base 2");

    work.write("hex.txt", listed("\n", |_, tap| format!("{:05x}", tap & 0x3FFFF)));
    work.refuses("info hex.txt", "give --taps-base 16");
    work.refuses("info hex.txt --taps-base 16", "give --taps-bits 18");
    assert_reads(&work, "hex.txt --taps-base 16 --taps-bits 18");

    work.write("typo.txt", format!("l{}", decimal("\n")));
    work.refuses("info typo.txt", "line 1: ");

    work.write("two.csv", format!("rounded,other\n{}", listed("\n", |_, tap| format!("{tap},1"))));
    work.refuses("info two.csv", "pick one of rounded, other with --filter-variable");
    assert_reads(&work, "two.csv --filter-variable rounded");

    // The flags reach every command that takes a filter.
    work.write("plain.txt", decimal("\n"));
    work.pass("generate noise --samples 500 -o in.npy");
    for (filter, name) in [("plain.txt", "a.npy"), ("hex.txt --taps-base 16 --taps-bits 18", "b.npy")] {
        work.pass(&format!("channelize in.npy --preset ska-low --channels 8 --filter {filter} -o {name}"));
    }
    assert_eq!(work.load("a.npy").2, work.load("b.npy").2);
}

#[test]
fn a_mat_file_never_gives_another_array_than_was_meant() {
    let work = Workspace::new();
    let other = [1, 2, 3, 2, 1];
    for name in ["h", "b"] {
        work.write("matrix.mat", mat(&[(name, 8, &taps()[..96]), ("window", 1, &other)]));
        work.refuses("info matrix.mat", if name == "h" { "h is 12 × 8" } else { "several arrays" });
    }
    work.write("both.mat", mat(&[("hQ", 1, &other), ("h", 97, &taps())]));
    assert_reads(&work, "both.mat");
    assert!(work.exits(0, "info both.mat").1.contains("h was taken and not hQ"));
    assert_eq!(work.json("info both.mat --filter-variable hQ")["taps"], 5);
}
