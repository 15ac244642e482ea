//! Runs the `ipfb` program in a folder of its own.

#![allow(dead_code, reason = "each test program uses a part of this")]

use std::{
    fs,
    path::PathBuf,
    process::{Command, Output},
};

use ipfb::{
    formats::{Contents, Reader, Shape, Source, dada::Header},
    signal::{Complex64, SampleFormat},
};
use serde_json::Value;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_ipfb");

pub struct Workspace(TempDir);

impl Workspace {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// The names in the folder, in order.
    pub fn files(&self) -> Vec<String> {
        let mut names: Vec<_> = self
            .0
            .path()
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// `program` with these words, to be run here.
    pub fn command(&self, program: &str, words: &str) -> Command {
        let mut command = Command::new(program);
        command.args(words.split_whitespace()).current_dir(&self.0);
        command
    }

    /// Runs ipfb, checks its exit status, and gives its standard output and error.
    pub fn exits(&self, status: i32, words: &str) -> (String, String) {
        let Output { status: found, stdout, stderr } = self.command(PROGRAM, words).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(found.code(), Some(status), "ipfb {words}\n{stdout}{stderr}");
        (stdout, stderr)
    }

    pub fn pass(&self, words: &str) -> String {
        self.exits(0, words).0
    }

    pub fn json(&self, words: &str) -> Value {
        self.json_exiting(0, words)
    }

    pub fn json_exiting(&self, status: i32, words: &str) -> Value {
        serde_json::from_str(&self.exits(status, &format!("{words} --json")).0).unwrap()
    }

    /// Checks that a command is refused with a message that holds `reason`, and leaves nothing behind.
    pub fn refuses(&self, words: &str, reason: &str) {
        let (before, (_, error)) = (self.files(), self.exits(2, words));
        assert!(error.contains(reason), "ipfb {words}\nsaid: {error}\nnot: {reason}");
        assert_eq!(self.files(), before, "ipfb {words}");
    }

    /// A recording's header, shape and values.
    pub fn load(&self, name: &str) -> (Header, Shape, Vec<Complex64>) {
        let mut reader = Reader::open(&self.path(name), Contents::Either).unwrap();
        let shape = reader.shape();
        let mut values = vec![Complex64::ZERO; shape.times as usize * shape.width()];
        let mut stored = values.clone();
        let stored = &mut bytemuck::cast_slice_mut(&mut stored)[..shape.times as usize * shape.row_bytes()];
        reader.read_any(stored).unwrap();
        shape.format.convert(stored, SampleFormat::F64, bytemuck::cast_slice_mut(&mut values));
        (Header { entries: reader.known_metadata().keys.clone() }, shape, values)
    }

    /// Writes a DADA file byte by byte, with none of ipfb's own code.
    pub fn write_dada(&self, name: &str, keys: &str, samples: &[u8]) {
        let mut bytes =
            if keys.contains("HDR_SIZE") { keys.to_owned() } else { format!("HDR_SIZE 4096\n{keys}\n") }
                .into_bytes();
        bytes.resize(4096, 0);
        self.write(name, [&bytes, samples].concat());
    }

    /// Writes doubles of one polarisation: as DADA with the lines of `header`, or as `.npy` without.
    pub fn save(&self, name: &str, header: Option<&str>, channels: usize, values: &[Complex64]) {
        let samples = bytemuck::cast_slice(values);
        if let Some(keys) = header {
            return self.write_dada(
                name,
                &format!("NBIT 64\nNDIM 2\nNPOL 1\nNCHAN {channels}\n{keys}"),
                samples,
            );
        }
        let times = values.len() / channels;
        let shape = if channels == 1 { format!("({times},)") } else { format!("({times}, {channels})") };
        let fields = format!("{{'descr': '<c16', 'fortran_order': False, 'shape': {shape}}}");
        self.write(
            name,
            [b"\x93NUMPY\x01\x00\x76\x00", format!("{fields:117}\n").as_bytes(), samples].concat(),
        );
    }
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}
