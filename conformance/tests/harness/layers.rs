//! Imports run one way: up the list of layers, and never in a circle between files.

use std::collections::{BTreeMap, BTreeSet};

use crate::in_crate;

/// Each may use only those before it.
const LAYERS: [&str; 15] = [
    "model", "memory", "op", "data", "rowwise", "ops", "targets", "report", "engine", "kit",
    "embed", "fuzz", "strategy", "selftest", "cli",
];

/// The text of each module but the crate's root, without comments and tests.
fn modules() -> BTreeMap<String, String> {
    let (root, mut modules) = (in_crate("src"), BTreeMap::new());
    for file in walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path()) {
        let name = file.strip_prefix(&root).unwrap().to_str().unwrap().strip_suffix(".rs");
        if let Some(name) = name.filter(|name| !["lib", "main"].contains(name)) {
            let text = std::fs::read_to_string(&file).unwrap();
            let code = text.split("#[cfg(test)]").next().unwrap().lines();
            let code: Vec<_> = code.filter(|line| !line.trim_start().starts_with("//")).collect();
            modules.insert(name.replace('/', "::"), code.join("\n"));
        }
    }
    modules
}

/// The modules that each module names by a path.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let modules = modules();
    let imports_of = |(name, code): (&String, &String)| {
        assert!(!code.contains("super::"), "{name} does not import by the real path");
        let code = code.replace("self::", &format!("crate::{name}::"));
        let used = code.split("crate::").skip(1).map(|rest| {
            let path = rest.split(|it: char| !it.is_alphanumeric() && !"_:".contains(it)).next();
            let path = format!("{}::", path.unwrap());
            let holder = modules.keys().rfind(|it| path.starts_with(&format!("{it}::")));
            holder.unwrap_or_else(|| panic!("{name} imports {path} through lib.rs")).clone()
        });
        (name.clone(), used.filter(|it| it != name).collect())
    };
    modules.iter().map(imports_of).collect()
}

#[test]
fn each_layer_uses_only_those_before_it() {
    let layer = |module: &str| {
        let top = module.split("::").next().unwrap();
        LAYERS.iter().position(|&it| it == top).unwrap_or_else(|| panic!("{top} is in no layer"))
    };
    let imports = imports();
    assert!(imports["engine::cases"].contains("op::truth"));
    for (module, used) in &imports {
        let later: Vec<_> = used.iter().filter(|it| layer(it) > layer(module)).collect();
        assert!(later.is_empty(), "{module} uses {later:?}");
    }
    for module in imports.keys().filter(|it| it.starts_with("engine") || it.starts_with("report")) {
        let is_particular = |it: &&String| {
            it.starts_with("ops") || (it.starts_with("targets") && *it != "targets::target")
        };
        assert_eq!(imports[module].iter().find(is_particular), None, "in {module}");
    }
}

#[test]
fn no_files_import_one_another_in_a_circle() {
    let mut left = imports();
    while let Some(leaf) =
        left.iter().find(|(_, used)| used.iter().all(|it| !left.contains_key(it)))
    {
        left.remove(&leaf.0.clone());
    }
    assert!(left.is_empty(), "these are in a circle, or use one: {:?}", left.keys());
}
