//! Makes the trees on which a test should fail: older product code, with today's test code.

use anyhow::Result;
use toml::{Table, Value};

use super::edit::{Edit, EditedText};
use super::index::TestIndex;
use crate::model::mode::Mode;
use crate::model::path::{self, RepoPath};
use crate::project::source::module_tree::ModuleDirs;
use crate::project::source::outline::{Item, ItemKind, Outline};
use crate::project::tree::{FileEdits, Snapshot};

/// Marks an item that older code has been lent. Like test code, it is taken out if it does not compile there.
pub const LENT: &str = "#[allow(unused, missing_docs, warnings)] ";

/// The share of its tokens that a function has in common with itself under another name.
pub(super) const ALIKE: f32 = 0.8;

/// The code that older code gets from today's, besides the tests and the new names of its own functions.
#[derive(Clone, Copy, PartialEq)]
pub enum Lend {
    Nothing,
    /// The items that it does not have at all, since a test often names one that came with the fix.
    NewItems,
}

pub fn with_todays_tests(old: &Snapshot, today: &TestIndex<'_>, lend: Lend) -> Result<Snapshot> {
    let now = today.snapshot;
    let is_new_for_tests = |file: &RepoPath| {
        let owner = now.layout.owner(file).filter(|owner| !old.files.is_file(&owner.manifest()));
        let mut used = now.layout.packages.iter().flat_map(|package| &package.dev_dependencies);
        owner.is_some_and(|owner| used.any(|name| *name == owner.name.replace('-', "_")))
    };
    let mut edits = FileEdits::new();
    for file in now.differences(old) {
        let is_lent = lend == Lend::NewItems && now.files.is_file(&file);
        let text = if today.is_test_code(&file) || is_new_for_tests(&file) {
            edits.insert(file.clone(), now.files.version(&file)?);
            continue;
        } else if now.layout.manifests.contains(&file) {
            let tables = old.files.toml(&file).zip(now.files.toml(&file));
            tables.and_then(|(old, now)| with_test_settings(old, &now, lend))
        } else if path::is_rust(&file) && !old.files.is_link(&file) {
            let old = old.files.text(&file).or(is_lent.then(String::new));
            old.zip(now.files.text(&file)).map(|(old, now)| with_tests_of(&old, &now, lend))
        } else {
            if is_lent && !old.files.is_file(&file) {
                edits.insert(file.clone(), now.files.version(&file)?);
            }
            continue;
        };
        edits.extend(text.map(|text| (file, Some((Mode::File, text.into_bytes())))));
    }
    // Today's lock file has the versions of the dependencies that today's tests bring.
    if edits.keys().any(|file| now.layout.manifests.contains(file)) {
        let lock = now.layout.workspace.join("Cargo.lock");
        edits.insert(lock.clone(), now.files.version(&lock)?);
    }
    old.edited(&edits)
}

pub(super) fn outline(text: &str) -> Outline {
    Outline::of_rust(text, &ModuleDirs::default(), false)
}

/// The text of a file without its test code, and without the blank lines that come and go with that.
pub fn without_tests(text: &str) -> String {
    let outline = outline(text);
    let mut kept = String::new();
    let mut copied = 0;
    for item in outline.items.iter().filter(|item| item.is_test_only) {
        let range = outline.statement_of(item);
        if range.start >= copied {
            kept += outline.text[copied..range.start].trim_end();
            copied = range.end;
        }
    }
    kept + outline.text[copied..].trim_end() + "\n"
}

/// Replaces the test code in `old` with that in `today`.
fn with_tests_of(old: &str, today: &str, lend: Lend) -> String {
    let [old, today] = [old, today].map(outline);
    let file = RepoPath::default();
    let removal = |item: &Item| Edit::new(&file, old.statement_of(item), "");
    let mut edits = Vec::from_iter(old.items.iter().filter(|item| item.is_test_only).map(removal));
    for item in &today.items {
        let path = &today.scopes[item.scope].path;
        let Some(scope) = old.scope_at(path).map(|at| &old.scopes[at]) else { continue };
        let is_counterpart =
            |other: &&Item| old.scopes[other.scope].path == *path && is_same_item(item, other);
        let counterpart = old.items.iter().find(is_counterpart);
        let renamed = counterpart.is_none().then(|| under_new_name(&old, &today, item)).flatten();
        let mark = match item.kind {
            ItemKind::Example | ItemKind::IncludedDocs(_) => continue,
            ItemKind::Module(_) | ItemKind::Import(_) if item.is_test_only => {
                edits.extend(
                    counterpart
                        .filter(|it| it.kind == item.kind)
                        .map(|it| Edit::new(&file, it.range.clone(), "")),
                );
                ""
            }
            _ if item.is_test_only => "",
            _ if renamed.is_some() || lend == Lend::NewItems && counterpart.is_none() => LENT,
            _ => continue,
        };
        let text = renamed.as_deref().unwrap_or(today.source(item));
        // A macro can be used only below its definition.
        let defines_macros = item.kind == ItemKind::MacroRules
            || text.contains("#[macro_use]") && item.inner.is_none();
        let at = if defines_macros { scope.body.start } else { scope.body.end };
        edits.push(Edit::insertion(&file, at, format!("\n{mark}{text}\n")));
    }
    EditedText::new(&old.text, edits).text
}

/// The old text of a function under the name that it has today, if `item` is one that has been renamed. Lending
/// today's text would lend the fix.
fn under_new_name(old: &Outline, today: &Outline, item: &Item) -> Option<String> {
    let is_product_function = |item: &Item| item.kind == ItemKind::Function && !item.is_test_only;
    let signature = |outline: &Outline, item: &Item| {
        let text = outline.code(item).canonical();
        Some(text.split_once(&format!("fn {} ", item.name))?.1.split('{').next()?.to_owned())
    };
    let is_gone = |other: &&Item| {
        is_product_function(other)
            && old.scopes[other.scope].path == today.scopes[item.scope].path
            && today.items.iter().all(|it| it.name != other.name)
    };
    let gone = old.items.iter().filter(|_| is_product_function(item)).filter(is_gone);
    let alike = gone.filter(|other| signature(old, other) == signature(today, item));
    let alike = alike.map(|other| (old.code(other).similarity(today.code(item)), other));
    let (_, other) =
        alike.filter(|(share, _)| *share >= ALIKE).max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(old.source(other).replacen(&format!("fn {}", other.name), &format!("fn {}", item.name), 1))
}

pub(super) fn is_same_item(a: &Item, b: &Item) -> bool {
    match (&a.kind, &b.kind) {
        (ItemKind::Example, _) | (_, ItemKind::Example) => false,
        // Its header may have other bounds, but it is for the same type and trait.
        (ItemKind::Impl, ItemKind::Impl) => {
            a.name == b.name || a.defines.get(..2) == b.defines.get(..2)
        }
        (ItemKind::Import(_), ItemKind::Import(_)) if a.name == "*" => a.kind == b.kind,
        (ItemKind::Module(_), ItemKind::Module(_)) => a.name == b.name,
        (ItemKind::Module(_), _) | (_, ItemKind::Module(_)) => false,
        _ => a.name == b.name,
    }
}

/// Gives an older manifest today's test targets and what they depend on, or `None` if it has those.
fn with_test_settings(old: Table, today: &Table, lend: Lend) -> Option<String> {
    let mut new = old.clone();
    new.remove("test");
    new.extend(today.get("test").map(|tests| ("test".to_owned(), tests.clone())));
    if let Some(Value::Table(package)) = new.get_mut("package") {
        package.remove("autotests");
        let setting = today.get("package").and_then(|package| package.get("autotests"));
        package.extend(setting.map(|setting| ("autotests".to_owned(), setting.clone())));
    }
    add_dependencies(&mut new, today, lend);
    (new != old).then(|| new.to_string())
}

/// Walks `today`, since dependencies are also listed under `[target.*]` and `[workspace]`.
fn add_dependencies(old: &mut Table, today: &Table, lend: Lend) {
    for (key, value) in today {
        let Value::Table(today) = value else { continue };
        let is_dev = matches!(key.as_str(), "dev-dependencies" | "dev_dependencies");
        let mut table = old.get(key).and_then(Value::as_table).cloned().unwrap_or_default();
        let shared =
            today.get("dependencies").and_then(Value::as_table).filter(|_| key == "workspace");
        if let Some(shared) = shared {
            let mut own =
                table.get("dependencies").and_then(Value::as_table).cloned().unwrap_or_default();
            own.extend(Vec::from_iter(
                shared.clone().into_iter().filter(|(name, _)| !own.contains_key(name)),
            ));
            table.insert("dependencies".into(), own.into());
        } else if is_dev || key == "dependencies" && lend == Lend::NewItems {
            table.retain(|name, _| !is_dev || today.contains_key(name));
            for (name, dependency) in today {
                // A member's version has to be the one in this tree.
                let is_local = dependency.get("path").is_some();
                if table.contains_key(name) && is_dev && !is_local
                    || !table.contains_key(name) && (is_dev || !is_local)
                {
                    table.insert(name.clone(), dependency.clone());
                }
            }
        } else if key == "target" || today.keys().any(|inner| inner.ends_with("dependencies")) {
            add_dependencies(&mut table, today, lend);
        }
        if !table.is_empty() {
            old.insert(key.clone(), table.into());
        }
    }
}
