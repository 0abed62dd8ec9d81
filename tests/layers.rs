//! Imports run one way: down the lists in src/lib.rs, src/plan/mod.rs and src/cli/mod.rs, and never in a circle.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{Item, UseTree, visit::Visit};

/// A path from the crate's root, such as `plan::evidence::roster`.
type Module = Vec<String>;
/// The modules that each one names.
type Imports = BTreeMap<Module, BTreeSet<Module>>;

/// The paths that one file names, in `use` lines or in code.
#[derive(Default)]
struct Paths(Vec<Vec<String>>);

impl Paths {
    fn add_tree(&mut self, mut prefix: Vec<String>, tree: &UseTree) {
        match tree {
            UseTree::Path(syn::UsePath { ident, .. })
            | UseTree::Name(syn::UseName { ident })
            | UseTree::Rename(syn::UseRename { ident, .. }) => prefix.push(ident.to_string()),
            UseTree::Glob(_) | UseTree::Group(_) => {}
        }
        match tree {
            UseTree::Path(path) => self.add_tree(prefix, &path.tree),
            UseTree::Group(group) => group.items.iter().for_each(|it| self.add_tree(prefix.clone(), it)),
            _ => self.0.push(prefix),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.0.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        syn::visit::visit_path(self, path);
    }

    /// Only tests are inline modules.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}
}

fn source_of(module: &[String]) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module.join("/"));
    let root = if module.is_empty() { "lib.rs" } else { "mod.rs" };
    fs::read_to_string(path.join(root)).or_else(|_| fs::read_to_string(path.with_extension("rs"))).unwrap()
}

/// In the order of their declarations.
fn children_of(module: &[String]) -> Vec<String> {
    let items = syn::parse_file(&source_of(module)).unwrap().items.into_iter();
    let names =
        items.filter_map(|item| if let Item::Mod(it) = item { Some(it.ident.to_string()) } else { None });
    names.filter(|name| name != "tests").collect()
}

fn modules_under(module: Module) -> Vec<Module> {
    let children = children_of(&module).into_iter().map(|child| [&module[..], &[child]].concat());
    children.flat_map(modules_under).chain([module.clone()]).collect()
}

/// `extra` is a module with a line to add to it.
fn imports(extra: Option<(&str, &str)>) -> Imports {
    let modules = modules_under(Vec::new());
    let named_by = |module: &Module| {
        let line = extra.filter(|(name, _)| *name == module.join("::")).map_or("", |(_, line)| line);
        let mut paths = Paths::default();
        paths.visit_file(&syn::parse_file(&(source_of(module) + line)).unwrap());
        let resolve = |path: Vec<String>| {
            let ups = path.iter().take_while(|part| *part == "super").count();
            let full = if path[0] == "crate" {
                path[1..].to_vec()
            } else {
                [&module[..module.len() - ups], &path[ups..]].concat()
            };
            modules.iter().filter(|it| full.starts_with(it)).max_by_key(|it| it.len()).cloned()
        };
        paths.0.into_iter().filter_map(resolve).filter(|it| it != module).collect()
    };
    modules.iter().map(|module| (module.clone(), named_by(module))).collect()
}

fn upward(imports: &Imports) -> Vec<String> {
    let mut found = Vec::new();
    for parent in [vec![], vec!["plan".to_owned()], vec!["cli".to_owned()]] {
        let layers = children_of(&parent);
        // The parent itself is above them all.
        let height = |module: &Module| {
            let rest = module.strip_prefix(&parent[..])?;
            Some(layers.iter().position(|layer| Some(layer) == rest.first()).unwrap_or(layers.len()))
        };
        for (from, to) in imports.iter().flat_map(|(from, all)| all.iter().map(move |to| (from, to))) {
            if height(from).zip(height(to)).is_some_and(|(from, to)| from < to) {
                found.push(format!("{} imports {}", from.join("::"), to.join("::")));
            }
        }
    }
    found
}

/// The modules under `top` that import themselves, through others.
fn in_a_circle(imports: &Imports, top: &str) -> Vec<String> {
    let reaches_itself = |start: &&Module| {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![*start]);
        while let Some(module) = pending.pop() {
            pending.extend(imports[module].iter().filter(|next| seen.insert(*next)));
        }
        seen.contains(start)
    };
    let own = imports.keys().filter(|module| module.first().is_some_and(|it| it == top));
    own.filter(reaches_itself).map(|module| module.join("::")).collect()
}

#[test]
fn no_import_runs_upward() {
    assert_eq!(upward(&imports(None)), [""; 0]);
}

#[test]
fn the_planner_and_the_command_line_have_no_import_circle() {
    let imports = imports(None);
    assert_eq!([in_a_circle(&imports, "plan"), in_a_circle(&imports, "cli")].concat(), [""; 0]);
}

#[test]
fn an_upward_import_and_a_circle_are_both_noticed() {
    let upward_line = ("plan::evidence::health", "fn f() { crate::plan::decide::calm::check_revisions(); }");
    assert_eq!(upward(&imports(Some(upward_line))), ["plan::evidence::health imports plan::decide::calm"]);
    let upward_line = ("cli::terminal::exit", "use crate::cli::view::draw;");
    assert_eq!(upward(&imports(Some(upward_line))), ["cli::terminal::exit imports cli::view::draw"]);
    let circle = in_a_circle(&imports(Some(("cli::change::goal", "use super::{wait::until};"))), "cli");
    assert_eq!(circle, ["cli::change::goal", "cli::change::progress", "cli::change::wait"]);
}
