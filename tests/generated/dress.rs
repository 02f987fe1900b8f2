//! Spells a kernel with more of C++, and keeps its meaning: classes, references, lambdas, overloads, namespaces, default
//! arguments and wide types. So the reference needs to know none of them.

use crate::print::Printer;
use crate::syntax::{Expr, Stmt};

/// What the dressed code names, in a namespace of its own.
const LIBRARY: &str = "struct Box {
  unsigned bits;
  __device__ explicit Box(unsigned value) : bits(value) {}
  __device__ operator unsigned() const { return bits; }
};
struct Pair { unsigned first, second; };
__device__ inline bool holds(bool test, bool wanted = true) { return test == wanted; }
__device__ inline unsigned same(const unsigned& value) { return value; }
__device__ inline unsigned same(unsigned& value) { return value; }
__device__ inline float same(float value) { return 0; }
__device__ inline unsigned& slot(unsigned* array, int index) { return array[index]; }
__device__ inline void add(unsigned& total, unsigned value) { total += value; }";

/// How a helper is declared and called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Free,
    InNamespace,
    StaticMember,
    Functor,
    /// Beside an overload that no call picks, and with a default argument.
    Overloaded,
}

/// Whether its value is the same wherever and however often it is evaluated in one statement.
fn is_plain(expr: &Expr) -> bool {
    match expr {
        Expr::Number(_) | Expr::Name(_) => true,
        Expr::Element(_, inner) | Expr::Unary(_, inner) => is_plain(inner),
        Expr::Binary(_, left, right) => is_plain(left) && is_plain(right),
        _ => false,
    }
}

impl Printer<'_> {
    /// Says now and then to use a spelling, if the kernel is a dressed one.
    fn dresses(&mut self, one_in: u32) -> bool {
        self.is_dressed && self.rng.u32(..one_in) == 0
    }

    fn library(&self) -> String {
        format!("lib_{}", self.kernel.seed)
    }

    pub fn declare_library(&mut self) {
        if self.is_dressed {
            self.line(0, format!("namespace {} {{", self.library()));
            LIBRARY.lines().for_each(|line| self.line(0, line));
            self.line(0, "}");
        }
    }

    pub fn choose_form(&mut self, is_template: bool) -> Form {
        let forms = [Form::Free, Form::InNamespace, Form::StaticMember, Form::Overloaded, Form::Functor];
        if self.is_dressed { forms[self.rng.usize(..forms.len() - usize::from(is_template))] } else { Form::Free }
    }

    pub fn parameter(&mut self, ty: &str, name: &str) -> String {
        if ty == "int" && name != "SALT" && self.dresses(3) {
            format!("const int& {name}")
        } else {
            format!("{ty} {name}")
        }
    }

    /// Without its `;`.
    pub fn declaration(&mut self, ty: &str, name: &str, value: &Expr) -> String {
        let (text, library) = (self.expr(value), self.library());
        let is_unsigned = matches!(ty, "unsigned" | "const unsigned");
        let is_never_assigned = ["kept", "item", "other"].iter().any(|stem| name.starts_with(stem));
        if !is_unsigned || !self.dresses(2) {
            return format!("{ty} {name} = {text}");
        }
        match self.rng.u32(..if is_never_assigned { 6 } else { 3 }) {
            0 => format!("auto {name} = static_cast<unsigned>({text})"),
            1 => format!("unsigned {name}_cell[1] = {{unsigned({text})}}; unsigned& {name} = {name}_cell[0]"),
            2 => format!("{library}::Pair {name}_pair = {{0, unsigned({text})}}; auto& {name} = {name}_pair.second"),
            3 => format!("const {library}::Box {name}({text})"),
            4 => format!("const unsigned& {name} = ({text}) + 0u"),
            _ => format!("const auto {name} = {library}::same(({text}) + 0u)"),
        }
    }

    /// The test of an `if`.
    pub fn test(&mut self, test: &Expr) -> String {
        let text = self.expr(test);
        if !is_plain(test) || !self.dresses(4) {
            return text;
        }
        match self.rng.u32(..3) {
            0 => format!("{}::holds({text})", self.library()),
            1 => format!("[&] {{ return {text}; }}()"),
            _ => format!("[=]() -> bool {{ return {text}; }}()"),
        }
    }

    /// `target += value`, through references.
    pub fn addition(&mut self, target: &Expr, value: &Expr) -> Option<String> {
        let is_unsigned =
            matches!(target, Expr::Name(name) | Expr::Element(name, _) if ["x", "y", "out"].contains(&&**name));
        if !is_unsigned || !self.dresses(4) {
            return None;
        }
        let (library, value) = (self.library(), self.expr(value));
        Some(match target {
            Expr::Element(_, index) if self.rng.bool() => {
                format!("{library}::slot(out, {}) += {value}", self.expr(index))
            }
            _ => format!("{library}::add({}, {value})", self.expr(target)),
        })
    }

    /// A last update and a `return`, as the return of a call that gives nothing.
    pub fn returned_call(&mut self, body: &[Stmt]) -> Option<String> {
        let [Stmt::Assign(target, Some(_), value), Stmt::Return(None)] = body else { return None };
        self.dresses(2).then(|| {
            format!("return {}::add({}, {value});", self.library(), self.expr(target), value = self.expr(value))
        })
    }

    /// The text before and after a shuffle's operand, and that before and after the shuffle.
    pub fn widening(&mut self) -> [&'static str; 4] {
        match self.dresses(4).then(|| self.rng.bool()) {
            None => [""; 4],
            Some(true) => ["(unsigned long long)(unsigned)(", ") << 20", "unsigned(", " >> 20)"],
            Some(false) => ["(double)(unsigned)(", ")", "unsigned(", ")"],
        }
    }
}
