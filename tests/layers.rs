//! Imports run one way: down the lists of modules in a crate's root, and never in a circle.
//!
//! This sees the paths that a file names. It does not see a call of a method that another file defines.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{Expr, Item, Token, UseTree, punctuated::Punctuated, visit::Visit};

const QUORATE: &str = "src/lib.rs";
const SANDBOX: &str = "test-e2e/src/lib.rs";
const SANDBOX_COMMAND: &str = "test-e2e/src/bin/sandbox/main.rs";
const END_TO_END_TESTS: &str = "test-e2e/tests/e2e/main.rs";
const MODEL: &str = "test-model/src/main.rs";

/// The modules of quorate that list their children lowest first. The empty name is the root.
const LAYERED_IN_QUORATE: [&str; 3] = ["", "plan", "cli"];

/// A path from the crate's root, such as `plan::evidence::roster`.
type Module = Vec<String>;

/// What one file declares and names.
#[derive(Default)]
struct Source {
    /// In the order of their declarations, and without unit tests.
    children: Vec<String>,
    /// In `use` lines or in code, as they are written.
    paths: Vec<Vec<String>>,
    /// The path behind each name that a `use` line brings in.
    aliases: BTreeMap<String, Vec<String>>,
    globs: Vec<Vec<String>>,
    has_tests: bool,
}

impl Source {
    fn add_use(&mut self, mut path: Vec<String>, tree: &UseTree) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree);
            }
            UseTree::Group(group) => return group.items.iter().for_each(|it| self.add_use(path.clone(), it)),
            UseTree::Glob(_) => {
                self.globs.push(path.clone());
                return self.paths.push(path);
            }
            UseTree::Name(it) => (&it.ident, None),
            UseTree::Rename(it) => (&it.ident, Some(it.rename.to_string())),
        };
        if name != "self" {
            path.push(name.to_string());
        }
        self.aliases.insert(alias.unwrap_or_else(|| path[path.len() - 1].clone()), path.clone());
        self.paths.push(path);
    }
}

impl Visit<'_> for Source {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        syn::visit::visit_path(self, path);
    }

    /// Reads a macro whose arguments are expressions, such as `assert!` or `format!`.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated);
        arguments.iter().flatten().for_each(|argument| self.visit_expr(argument));
        self.visit_path(&call.path);
    }

    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        self.has_tests |= attribute.path().segments.last().is_some_and(|it| it.ident == "test");
    }

    /// Only tests are inline modules.
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(it) if it.content.is_none() && it.ident != "tests" => {
                self.children.push(it.ident.to_string())
            }
            Item::Mod(_) => {}
            _ => syn::visit::visit_item(self, item),
        }
    }
}

/// Where a path leads.
enum Target {
    Module(Module),
    ItemIn(Module),
}

struct Crate {
    sources: BTreeMap<Module, Source>,
    /// The other modules that each one names.
    imports: BTreeMap<Module, BTreeSet<Module>>,
}

impl Crate {
    fn read(root: &str) -> Self {
        Self::with_line(root, "", "")
    }

    /// Reads the crate as if the module `planted_in` ended with this line.
    fn with_line(root: &str, planted_in: &str, line: &str) -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(root);
        let mut this = Self { sources: BTreeMap::new(), imports: BTreeMap::new() };
        let mut pending = vec![Module::new()];
        while let Some(module) = pending.pop() {
            let text = text_of(&root, &module) + if module.join("::") == planted_in { line } else { "" };
            let mut source = Source::default();
            source.visit_file(&syn::parse_file(&text).unwrap());
            pending.extend(source.children.iter().map(|child| child_of(&module, child)));
            this.sources.insert(module, source);
        }
        for (module, source) in &this.sources {
            let targets = source.paths.iter().filter_map(|path| this.resolve(module, path, &mut Vec::new()));
            let modules = targets.map(|(Target::Module(it) | Target::ItemIn(it))| it);
            let others = modules.filter(|it| it != module).collect();
            this.imports.insert(module.clone(), others);
        }
        this
    }

    /// Follows re-exports, so `crate::Sandbox` leads to the module that defines it. None for another crate's item.
    fn resolve(&self, from: &Module, path: &[String], in_progress: &mut Vec<Module>) -> Option<Target> {
        let mut module = from.clone();
        for (index, name) in path.iter().enumerate() {
            match name.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                _ => match self.look_up(&module, name, in_progress) {
                    Some(Target::Module(next)) => module = next,
                    Some(item) => return Some(item),
                    None => return (index > 0).then_some(Target::ItemIn(module)),
                },
            }
        }
        Some(Target::Module(module))
    }

    /// Finds a name among a module's children and imports. `in_progress` stops a search that would go round for ever.
    fn look_up(&self, module: &Module, name: &str, in_progress: &mut Vec<Module>) -> Option<Target> {
        let (source, full_name) = (&self.sources[module], child_of(module, name));
        if self.sources.contains_key(&full_name) {
            return Some(Target::Module(full_name));
        }
        if in_progress.contains(&full_name) {
            return None;
        }
        in_progress.push(full_name);
        let found = match source.aliases.get(name) {
            Some(path) => self.resolve(module, path, in_progress),
            None => source.globs.iter().find_map(|glob| match self.resolve(module, glob, in_progress)? {
                Target::Module(other) => self.look_up(&other, name, in_progress),
                Target::ItemIn(_) => None,
            }),
        };
        in_progress.pop();
        found
    }

    fn imports_where(&self, is_wrong: impl Fn(&Module, &Module) -> bool) -> Vec<String> {
        let mut found = Vec::new();
        for (from, all) in &self.imports {
            for to in all.iter().filter(|to| is_wrong(from, to)) {
                found.push(format!("{} imports {}", from.join("::"), to.join("::")));
            }
        }
        found
    }

    /// The imports that run against the order in which one of these modules lists its children.
    fn upward_imports(&self, layered: &[&str]) -> Vec<String> {
        let mut found = Vec::new();
        for parent in layered {
            let parent: Module = parent.split_terminator("::").map(str::to_owned).collect();
            let layers = &self.sources[&parent].children;
            // The parent itself is above them all.
            let height = |module: &Module| {
                let rest = module.strip_prefix(&parent[..])?;
                Some(layers.iter().position(|layer| Some(layer) == rest.first()).unwrap_or(layers.len()))
            };
            found.extend(
                self.imports_where(|from, to| {
                    height(from).zip(height(to)).is_some_and(|(from, to)| from < to)
                }),
            );
        }
        found
    }

    /// The modules that import themselves, through others.
    fn in_a_circle(&self) -> Vec<String> {
        let reaches_itself = |start: &&Module| {
            let (mut seen, mut pending) = (BTreeSet::new(), vec![*start]);
            while let Some(module) = pending.pop() {
                pending.extend(self.imports[module].iter().filter(|next| seen.insert(*next)));
            }
            seen.contains(start)
        };
        self.imports.keys().filter(reaches_itself).map(|module| module.join("::")).collect()
    }

    fn imports_of_test_files(&self) -> Vec<String> {
        self.imports_where(|_, to| self.sources[to].has_tests)
    }
}

fn child_of(module: &[String], name: &str) -> Module {
    [module, &[name.to_owned()]].concat()
}

fn text_of(root: &Path, module: &[String]) -> String {
    let path = root.with_file_name(module.join("/"));
    let file = if module.is_empty() { root.to_owned() } else { path.join("mod.rs") };
    fs::read_to_string(file).or_else(|_| fs::read_to_string(path.with_extension("rs"))).unwrap()
}

#[test]
fn no_import_runs_upward() {
    for (root, layered) in [(QUORATE, &LAYERED_IN_QUORATE[..]), (SANDBOX, &[""]), (MODEL, &[""])] {
        assert_eq!(Crate::read(root).upward_imports(layered), [""; 0], "{root}");
    }
}

#[test]
fn the_planner_and_the_command_line_have_no_import_circle() {
    let mut modules = Crate::read(QUORATE).in_a_circle();
    modules.retain(|module| matches!(module.split("::").next(), Some("plan" | "cli")));
    assert_eq!(modules, [""; 0]);
}

#[test]
fn the_test_crates_have_no_import_circle() {
    for root in [SANDBOX, SANDBOX_COMMAND, END_TO_END_TESTS, MODEL] {
        assert_eq!(Crate::read(root).in_a_circle(), [""; 0], "{root}");
    }
}

#[test]
fn no_file_of_end_to_end_tests_is_imported() {
    assert_eq!(Crate::read(END_TO_END_TESTS).imports_of_test_files(), [""; 0]);
}

#[test]
fn an_upward_import_and_a_circle_are_both_noticed() {
    let upward = |(module, line)| Crate::with_line(QUORATE, module, line).upward_imports(&LAYERED_IN_QUORATE);
    let upward_line = ("plan::evidence::health", "fn f() { crate::plan::safety::calm::check_settled(); }");
    assert_eq!(upward(upward_line), ["plan::evidence::health imports plan::safety::calm"]);
    let upward_line = ("cli::terminal::exit", "use crate::cli::view::draw;");
    assert_eq!(upward(upward_line), ["cli::terminal::exit imports cli::view::draw"]);
    let circle = Crate::with_line(MODEL, "state::host", "use super::{world::World};").in_a_circle();
    assert_eq!(circle, ["state::host", "state::revisions", "state::world"]);
}

#[test]
fn neither_a_re_export_nor_a_macro_hides_an_import() {
    let planted = Crate::with_line(SANDBOX, "objects::object", "use crate::Kind;");
    assert_eq!(planted.in_a_circle(), ["objects::kind", "objects::object"]);
    let planted = Crate::with_line(SANDBOX, "state::cache", "fn f() { assert!(crate::Sandbox::is_up()); }");
    assert_eq!(planted.upward_imports(&[""]), ["state::cache imports sandbox"]);
}

#[test]
fn an_imported_file_of_tests_is_noticed_even_through_a_glob() {
    let imported = |module, line| Crate::with_line(END_TO_END_TESTS, module, line).imports_of_test_files();
    assert_eq!(imported("repair", "use crate::gate::assert_held;"), ["repair imports gate"]);
    assert_eq!(
        imported("revisions::calm", "fn f() { deaths::helper(); }"),
        ["revisions::calm imports revisions::deaths"]
    );
}
