//! The shape of the program's own source.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

/// For each file in and below `folder`, the names in its paths that start within the program.
fn gather(folder: &Path, imports: &mut BTreeMap<String, BTreeSet<String>>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            gather(&path, imports);
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        if path.ends_with("mod.rs") {
            // Anything else here could hide a circle.
            let is_plain = |line: &str| line.is_empty() || line.starts_with("//") || line.contains("mod ");
            assert!(text.lines().all(is_plain), "{} does more than list modules", path.display());
            continue;
        }
        let paths = ["super::", "crate::"].into_iter().flat_map(|start| text.split(start).skip(1));
        let statements = paths.map(|rest| rest.split([';', '(']).next().unwrap());
        let names = statements.flat_map(|words| words.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let own = path.file_stem().unwrap().to_str().unwrap();
        let names = names.filter(|&name| name != own).map(str::to_owned).collect();
        assert!(imports.insert(own.to_owned(), names).is_none(), "two files are called {own}");
    }
}

#[test]
fn the_commands_files_do_not_import_each_other_in_a_circle() {
    let mut imports = BTreeMap::new();
    gather(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/commands"), &mut imports);
    assert!(imports["merge"].contains("study") && imports["study"].contains("results"));
    // Taking away the files that import none of the rest leaves only those in or above a circle.
    while let Some(leaf) =
        imports.keys().find(|&file| imports[file].iter().all(|name| !imports.contains_key(name))).cloned()
    {
        imports.remove(&leaf);
    }
    assert!(imports.is_empty(), "there is a circle among {:?}", imports.keys());
}
