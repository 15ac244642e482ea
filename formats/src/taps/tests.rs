use super::*;

fn parsed(name: &str, text: &str, hints: &Hints) -> Result<Vec<f64>, String> {
    parse(text.as_bytes(), Path::new(name), &mut hints.clone()).map(|filter| filter.taps().to_vec())
}

#[test]
fn text_as_people_and_tools_save_it_gives_the_same_taps() {
    for text in [
        "-2\n25\n3e0\n",
        "-2\r\n25\r\n\r\n3",
        "−2\r25\r3\r",
        "-2, 25, +3,",
        "-2;25;3",
        "\t-2\t250E-1\t3 ",
        "-2,\n25,\n3,\n",
        "-2, 25,\n3\n",
        "Taps of 3 January\nfor the station\n-2\n25 % centre\n3\n# end",
        "\"h\"\n\"-2\"\n\"25\"\n\"3\"",
        "b\n-2\n25\n3",
        "h,-2,25,3",
        "tap,n,remark\n-2,0,low\n25,1,peak\n3,2,low",
        "index,tap\n0,-2\n1,25\n2,3",
        "tap number;value\n1;-2\n2;25\n3;3",
        ",0\n0,-2\n1,25\n2,3",
        "n,t,h\n0,0.5,-2\n1,0.7,25\n2,0.9,3",
        "-1.0e0 -2\n0.0e0 25\n1.0e0 3",
        "[-2, 25, 3]",
        "[[-2],\n [25],\n [3]]",
        "{\"taps\": [-2,25,3], \"count\": 3}",
        "h = np.array([-2., 25.,\n  3.], dtype=float)",
        "[-2. 25.\n  3.]",
        "h = [-2 ...\n 25 3]';",
        "h = [-2; 25; 3];",
        "h = [\n-2\n25\n3\n];",
        "#include <x.h>\n/* 2 of\n3 */ const int BL = 3;\nconst float B[3] = {\n -2.0f, // first\n 25.0f, 3.0F\n};",
        "const int16_t taps[] =\n{0xFFFE, 0x0019, 3};",
        "constant taps : rom := (-2, 25, 3);",
        "; 3 taps; x = 1\nRadix = 10; a comment\nCoefData = -2,\n25,\n3;\n; end",
        "radix=16; coefficient_width=10; coefdata=3fe,019,003;",
        "radix=16; coefdata=-2, 19, 3;",
        "radix=8;\ncoefficient_width=6;\ncoefdata=76 31 03\n;",
        "memory_initialization_radix=2;\nmemory_initialization_vector=\n111110,\n011001,\n000011;",
        "# Created by Octave\n# name: n\n# type: scalar\n8\n\n# name: b\n# type: matrix\n# rows: 1\n# columns: 3\n -2 25 3\n",
        "# name: b\n# type: int32 matrix\n# ndims: 2\n 3 1\n  -2\n  25\n  3\n",
    ] {
        assert_eq!(parsed("taps", text, &Hints::default()), Ok(vec![-2.0, 25.0, 3.0]), "{text:?}");
    }
}

#[test]
fn text_that_is_ambiguous_or_damaged_is_refused_with_its_cause() {
    for (text, cause) in [
        ("0,5\n1,0\n0,5", "line 1 holds 2 numbers"),
        ("0,5;1,0;0,5", "line 1: \"0,5\" may be one number or two"),
        ("\"0,5\"\n\"1,0\"\n\"2,5\"", "may be one number or two"),
        ("12\n1,234\n12", "line 2 holds 2 numbers"),
        ("536\n1.236\n536", "may mark thousands"),
        ("n,tap\n0,5\n1,7\n2,5\nTotal,17", "line 5: \"Total\""),
        ("0 1 2 3 4 5 6 7 8", "as an index does"),
        ("1,,3", "empty field"),
        ("1\n2\nthree", "line 3: \"three\""),
        ("l-36\n2\n3", "line 1: \"l-36\""),
        ("l-36,2,3", "line 1: \"l-36\""),
        ("h = 1\n2\n3", "line 1: \"h\""),
        ("0,5\n1,7\n3,5", "count up by 1"),
        ("1 2\n4 3", "ambiguous"),
        ("re,im\n1,5\n3,2", "pick one of re, im"),
        ("ffdc\n1234\n5678", "give --taps-base 16"),
        ("0110\n1000\n0110", "give --taps-base 2"),
        ("h = [1 2\n3 4]", "h is 2 × 2"),
        ("h = [1 2 3; 4 5 6]", "h is 2 × 3"),
        ("int h[2][2] = {{1, 2}, {3, 4}};", "h is 2 × 2"),
        ("int h[4] = {1, 2, 3};", "declared with 4 values, and lists 3"),
        ("a = [1, 2]\nb = [3, 4]", "pick one of a, b"),
        ("[1, 2, 3", "no ] at its end"),
        ("[1, 2]\n3", "line 2: \"3\" is outside"),
        ("[1, 2, ..., 2, 1]", "\"...\" is not a number"),
        ("h = [1 2 1] - 1", "no arithmetic"),
        ("int taps[] = {0x3fe, 0x19};", "give --taps-bits 10"),
        ("radix=16; coefdata=3fe,019;", "give --taps-bits 10"),
        ("radix=2; coefdata=012,010;", "no whole number in base 2"),
        ("radix=10; coefdata=1,2", "no semicolon"),
        ("radix=10; coefdata=1,2;\n3,4;", "line 2: \"3,4;\" is outside"),
        ("radix=10; coefdata=1,2; 3,4;", "line 1: \"3,4;\" is outside"),
        ("# name: h\n# type: matrix\n# rows: 3\n# columns: 1\n1\n2\n", "should have 3 values, and has 2"),
    ] {
        let said = parsed("taps", text, &Hints::default()).unwrap_err();
        assert!(said.contains(cause), "{text:?}: {said}");
    }
}

#[test]
fn a_memorys_words_need_their_base_and_width() {
    let text = "// taps\n@0\n3_fe 019\n@2\n003\n";
    let with = |base, bits| parsed("taps.mem", text, &Hints { base, bits, variable: None });
    assert!(with(None, None).unwrap_err().ends_with("--taps-base 16"));
    assert!(with(Some(16), None).unwrap_err().contains("--taps-bits 10 if"));
    assert!(with(Some(16), Some(9)).unwrap_err().contains("at least 10"));
    assert_eq!(with(Some(16), Some(10)), Ok(vec![-2.0, 25.0, 3.0]));
    assert_eq!(with(Some(16), Some(11)), Ok(vec![1022.0, 25.0, 3.0]));
    assert!(parsed("taps.mem", "12\n345\n12", &Hints::default()).unwrap_err().contains("--taps-base 10"));
    assert!(parsed("taps.mem", "1\n@2\n1", &Hints::default()).unwrap_err().contains("follows 1 taps"));
}

#[test]
fn written_taps_come_back_exactly() {
    let folder = tempfile::tempdir().unwrap();
    let filter = Filter::new(vec![0.1, 1.0 / 3.0, 1e-300]).unwrap();
    for name in ["taps.txt", "taps.npy"] {
        let path = folder.path().join(name);
        write(OutputFile::create(&path, false).unwrap(), &filter).unwrap();
        assert_eq!(read(&path, None).unwrap(), filter);
    }
}
