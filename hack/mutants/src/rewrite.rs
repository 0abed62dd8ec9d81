//! Puts every mutant of a file behind a call of `crate::mutant(id)`. Text is only inserted, and no line moves.
//!
//! Where it can, the call comes last: `a` is forced true as `a || mutant(id)`. So a test in which `a` is always true
//! does not reach that mutant, and is not run for it.

use std::fmt::{self, Display};

use anyhow::Result;
use quote::ToTokens;
use syn::{BinOp, Expr, Pat, ReturnType, Stmt, UnOp, spanned::Spanned, visit, visit::Visit};

pub struct Mutant {
    pub file: String,
    pub line: usize,
    /// The function and the change, which stay the same when lines move.
    pub name: String,
}

impl Display for Mutant {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}: {}", self.file, self.line, self.name)
    }
}

/// Returns the new source. A mutant's id is its index in `mutants`.
pub fn rewrite(file: &str, source: &str, mutants: &mut Vec<Mutant>) -> Result<String> {
    let mut rewriter = Rewriter { file, source, mutants, function: String::new(), insertions: Vec::new() };
    rewriter.visit_file(&syn::parse_file(source)?);
    rewriter.insertions.sort();
    let mut rewritten = source.to_owned();
    for (offset, _, text) in rewriter.insertions.iter().rev() {
        rewritten.insert_str(*offset, text);
    }
    Ok(rewritten)
}

struct Rewriter<'a> {
    file: &'a str,
    source: &'a str,
    mutants: &'a mut Vec<Mutant>,
    function: String,
    /// The offset, the order among insertions there, and the text.
    insertions: Vec<(usize, isize, String)>,
}

impl Rewriter<'_> {
    /// Adds a mutant that wraps `node`, inside all earlier ones. `$ON` stands for its switch.
    fn add(&mut self, node: &impl Spanned, change: String, before: &str, after: &str) {
        let (id, span) = (self.mutants.len(), node.span());
        let switch = |text: &str| text.replace("$ON", &format!("crate::mutant({id})"));
        self.insertions.push((span.byte_range().start, id as isize, switch(before)));
        self.insertions.push((span.byte_range().end, -1 - id as isize, switch(after)));
        let name = format!("{}: {change}", self.function);
        self.mutants.push(Mutant { file: self.file.into(), line: span.start().line, name });
    }

    fn text(&self, node: &impl Spanned) -> String {
        let words: Vec<_> = self.source[node.span().byte_range()].split_whitespace().collect();
        words.join(" ").replace(" .", ".")
    }

    fn force(&mut self, condition: &Expr, value: bool) {
        let change = format!("`{}` is {value}", self.text(condition));
        match (binds(condition), value) {
            (false, true) => self.add(condition, change, "((", ") || $ON)"),
            (false, false) => self.add(condition, change, "((", ") && !$ON)"),
            (true, false) => self.add(condition, change, "", " && !$ON"),
            (true, true) => {}
        }
    }

    fn negate(&mut self, condition: &Expr) {
        self.add(condition, format!("`{}` is negated", self.text(condition)), "((", ") != $ON)");
    }

    fn swap_operator(&mut self, binary: &syn::ExprBinary, other: &str) {
        let (left, right) = (binary.left.to_token_stream(), binary.right.to_token_stream());
        let before = format!("(if $ON {{ ({left}) {other} ({right}) }} else {{ ").replace('\n', " ");
        self.add(binary, format!("`{}` has {other}", self.text(binary)), &before, " })");
    }

    fn visit_function(&mut self, signature: &syn::Signature, body: &syn::Block) {
        let outer = std::mem::replace(&mut self.function, signature.ident.to_string());
        if let (ReturnType::Type(_, returned), Some(first)) = (&signature.output, body.stmts.first()) {
            for value in constants(&self.text(returned)) {
                self.add(first, format!("returns {value}"), &format!("if $ON {{ return {value}; }} "), "");
            }
        }
        // A function's last check has no `?`.
        if let [_, .., Stmt::Expr(last @ (Expr::Call(_) | Expr::MethodCall(_)), None)] = &body.stmts[..]
            && matches!(&*self.text(&signature.output), "-> Check" | "-> Check<'a>")
            && !self.text(last).starts_with("Ok(")
        {
            let after = ").or_else(|it| if $ON { Ok(()) } else { Err(it) })";
            self.add(last, format!("`{}` is left out", self.text(last)), "(", after);
        }
        self.visit_block(body);
        self.function = outer;
    }
}

impl Visit<'_> for Rewriter<'_> {
    fn visit_item_fn(&mut self, function: &syn::ItemFn) {
        self.visit_function(&function.sig, &function.block);
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        self.visit_function(&function.sig, &function.block);
    }

    // A constant, or an array's length, is worked out before there is a switch to ask.
    fn visit_item_const(&mut self, _: &syn::ItemConst) {}

    fn visit_type(&mut self, _: &syn::Type) {}

    fn visit_stmt(&mut self, statement: &Stmt) {
        if let Stmt::Expr(Expr::Try(check), Some(_)) = statement {
            let change = format!("`{}` is left out", self.text(statement));
            // `iter` serves both a Result and an Option.
            let after = ") { it if it.iter().count() == 0 && $ON => break 'check, it => it })";
            self.add(&check.expr, change, "'check: { (match (", after);
            self.insertions.push((statement.span().byte_range().end, isize::MIN, " }".into()));
        }
        visit::visit_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::If(branch) => {
                self.force(&branch.cond, true);
                self.force(&branch.cond, false);
            }
            Expr::Match(choice) => {
                let has_default = choice.arms.last().is_some_and(|arm| matches!(arm.pat, Pat::Wild(_)));
                for arm in &choice.arms {
                    if let Some((_, guard)) = &arm.guard {
                        self.force(guard, true);
                        self.force(guard, false);
                    } else if has_default && !matches!(arm.pat, Pat::Wild(_)) {
                        self.add(
                            &arm.pat,
                            format!("`{}` never matches", self.text(&arm.pat)),
                            "",
                            " if !$ON",
                        );
                    }
                }
            }
            // `require` is an `if` by another name.
            Expr::Call(call) if self.text(&call.func) == "require" => self.force(&call.args[0], false),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Not(_)) => self.negate(expression),
            Expr::Binary(binary) => {
                if matches!(&*self.text(&binary.op), "==" | "!=" | "<" | "<=" | ">" | ">=") {
                    self.negate(expression);
                }
                if let Some(other) = other_operator(&self.text(&binary.op)).filter(|_| !binds(expression)) {
                    self.swap_operator(binary, other);
                }
                if let BinOp::And(_) | BinOp::Or(_) = binary.op {
                    // In `a && b && c`, `a` and `b` are dropped one by one.
                    for operand in [&*binary.left, &*binary.right] {
                        if !matches!(operand, Expr::Binary(inner) if self.text(&inner.op) == self.text(&binary.op))
                        {
                            self.force(operand, matches!(binary.op, BinOp::And(_)));
                        }
                    }
                }
            }
            _ => {}
        }
        visit::visit_expr(self, expression);
    }
}

/// Whether the condition has a `let`, which can be neither put in brackets nor made true.
fn binds(condition: &Expr) -> bool {
    match condition {
        Expr::Binary(binary) => binds(&binary.left) || binds(&binary.right),
        _ => matches!(condition, Expr::Let(_)),
    }
}

fn other_operator(operator: &str) -> Option<&'static str> {
    let pairs = [("&&", "||"), ("<", "<="), (">", ">="), ("+", "-"), ("+=", "-="), ("*", "/")];
    pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|pair| pair.0 == operator).map(|pair| pair.1)
}

/// What a function with this return type is made to return at once.
fn constants(returned: &str) -> Vec<String> {
    let (outer, inner) = returned.split_once('<').unwrap_or((returned, ""));
    let values: &[&str] = match outer.split([',', '>']).next().unwrap_or_default() {
        "Result" => return constants(inner).iter().map(|value| format!("Ok({value})")).collect(),
        "Check" => return constants(&format!("Result<{}", inner.split_once(", ").map_or("()", |it| it.1))),
        "()" => &["()"],
        "bool" => &["true", "false"],
        "usize" => &["0", "1"],
        "Option" => &["None"],
        "Vec" => &["Vec::new()"],
        _ => &[],
    };
    values.iter().map(|value| value.to_string()).collect()
}
