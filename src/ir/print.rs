//! The IR as text, for tests and debugging. `?` marks what is unknown or unresolved, and `@` the model's functions.

use std::fmt::{self, Display, Formatter};

use super::{
    Callee, Capture, Expr, ExprKind, Function, Launch, Length, Stmt, StmtKind, Storage, Type, TypeId, Unit, VarId,
};

fn list<T>(items: impl IntoIterator<Item = T>, show: impl Fn(T) -> String) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(", ")
}

fn maybe<T: Display>(value: &Option<T>) -> String {
    value.as_ref().map_or("?".into(), T::to_string)
}

impl Unit {
    pub fn show_type(&self, ty: TypeId) -> String {
        match &self[ty] {
            Type::Unknown => "?".into(),
            Type::Void => "void".into(),
            Type::Bool => "bool".into(),
            Type::Int { bytes, signed } => format!("{}{}", if *signed { "i" } else { "u" }, u32::from(*bytes) * 8),
            Type::Float { bytes } => format!("f{}", u32::from(*bytes) * 8),
            Type::Pointer(to) => format!("{}*", self.show_type(*to)),
            Type::Reference(to) => format!("{}&", self.show_type(*to)),
            Type::Array { element, length: Length::Fixed(length) } => {
                format!("[{}; {length}]", self.show_type(*element))
            }
            Type::Array { element, length: Length::Dependent(length) } => {
                format!("[{}; {}]", self.show_type(*element), self.show_expr(length))
            }
            Type::Array { element, .. } => format!("[{}]", self.show_type(*element)),
            Type::Record(record) => self[*record].name.to_string(),
            group => format!("{group:?}"),
        }
    }

    fn show_variable(&self, id: VarId) -> String {
        let variable = &self[id];
        let shared = if variable.storage == Storage::Shared { "shared " } else { "" };
        let volatile = if variable.volatile { "volatile " } else { "" };
        let default =
            variable.default.as_ref().map(|value| format!(" = {}", self.show_expr(value))).unwrap_or_default();
        format!("{shared}{volatile}{}: {}{default}", variable.name, self.show_type(variable.ty))
    }

    fn show_callee(&self, callee: &Callee) -> String {
        match callee {
            Callee::Function(id) => format!("{}#{}", self[*id].name, id.0),
            Callee::Builtin(name) => format!("@{name}"),
            Callee::Unresolved { name, candidates } => {
                format!("{name}?[{}]", list(candidates, |id| format!("#{}", id.0)))
            }
        }
    }

    fn show_capture(&self, capture: &Capture) -> String {
        match capture {
            Capture::Copy(var) => self[*var].name.to_string(),
            Capture::Reference(var) => format!("&{}", self[*var].name),
            Capture::Declared(var, value) => format!("{} = {}", self.show_variable(*var), self.show_expr(value)),
            Capture::Object => "*this".into(),
        }
    }

    pub fn show_expr(&self, expr: &Expr) -> String {
        let show = |expr: &Expr| self.show_expr(expr);
        match &expr.kind {
            ExprKind::Int(value) => value.to_string(),
            ExprKind::Float(value) => format!("{value:?}"),
            ExprKind::Text => "\"\"".into(),
            ExprKind::Constant(text) => format!("`{text}`"),
            ExprKind::Var(id) => self[*id].name.to_string(),
            ExprKind::Special(special) => format!("{special:?}"),
            ExprKind::This => "this".into(),
            ExprKind::Member { base, field, arrow } => {
                format!("{}{}{field}", show(base), if *arrow { "->" } else { "." })
            }
            ExprKind::Index { base, index } => format!("{}[{}]", show(base), show(index)),
            ExprKind::Unary(op, operand) => format!("{op:?}({})", show(operand)),
            ExprKind::Binary(op, left, right) => format!("({} {op:?} {})", show(left), show(right)),
            ExprKind::Assign { op, target, value } => {
                format!("{} {}= {}", show(target), op.map(|op| format!("{op:?}")).unwrap_or_default(), show(value))
            }
            ExprKind::Conditional { cond, then, otherwise } => {
                format!("({} ? {} : {})", show(cond), show(then), show(otherwise))
            }
            ExprKind::Cast { value, implicit: true, .. } => show(value),
            ExprKind::Cast { value, to_reference, .. } => {
                format!("({}{}){}", self.show_type(expr.ty), if *to_reference { "&" } else { "" }, show(value))
            }
            ExprKind::Call(call) => {
                let object = call.object.as_ref().map(|object| show(object) + ".").unwrap_or_default();
                let constants = list(&call.template_args, |arg| maybe(&arg.as_ref().map(show)));
                let constants = if constants.is_empty() { constants } else { format!("<{constants}>") };
                format!("{object}{}{constants}({})", self.show_callee(&call.callee), list(&call.args, show))
            }
            ExprKind::Construct { constructor, args } => {
                format!(
                    "{}{}{{{}}}",
                    self.show_type(expr.ty),
                    constructor.map(|id| format!("#{}", id.0)).unwrap_or_default(),
                    list(args, show)
                )
            }
            ExprKind::BitCast(value) => format!("bits<{}>({})", self.show_type(expr.ty), show(value)),
            ExprKind::Designated { field, value } => format!(".{field} = {}", show(value)),
            ExprKind::Lambda { function, captures } => {
                format!("lambda#{}[{}]", function.0, list(captures, |capture| self.show_capture(capture)))
            }
            ExprKind::Function(callee) => self.show_callee(callee),
            ExprKind::Statements(block) => format!("({})", self.show_stmt(block)),
            ExprKind::Lost { parts, names } => {
                format!("LOST({}; {})", list(parts, show), list(names, |id| self[*id].name.to_string()))
            }
        }
    }

    pub fn show_stmt(&self, stmt: &Stmt) -> String {
        let show = |stmt: &Stmt| self.show_stmt(stmt);
        let value = |value: &Option<Expr>| value.as_ref().map(|value| self.show_expr(value)).unwrap_or_default();
        let before = |init: Option<&Stmt>| init.map(|init| show(init) + " ").unwrap_or_default();
        match &stmt.kind {
            StmtKind::Block(stmts) => format!(
                "{{{}\n}}",
                stmts.iter().map(|stmt| format!("\n{}", show(stmt)).replace('\n', "\n  ")).collect::<String>()
            ),
            StmtKind::Decl(declarators) => {
                format!(
                    "let {};",
                    list(declarators, |d| self.show_variable(d.var)
                        + if d.init.is_some() { " = " } else { "" }
                        + &value(&d.init))
                )
            }
            StmtKind::Expr(expr) => self.show_expr(expr) + ";",
            StmtKind::If { init, cond, then, otherwise, .. } => {
                let otherwise = otherwise.as_ref().map(|arm| format!(" else {}", show(arm))).unwrap_or_default();
                format!("if {}{} {}{otherwise}", before(init.as_deref()), self.show_expr(cond), show(then))
            }
            StmtKind::Loop(looped) => {
                let step =
                    looped.iteration.as_ref().map_or_else(|| value(&looped.step), |it| self.show_expr(&it.advance));
                format!(
                    "{:?} {}{}; {step} {}",
                    looped.form,
                    before(looped.init.as_ref()),
                    value(&looped.cond),
                    show(&looped.body)
                )
            }
            StmtKind::Switch { init, value, body } => {
                format!("switch {}{} {}", before(init.as_deref()), self.show_expr(value), show(body))
            }
            StmtKind::Case { value: label, body } => format!("case {}: {}", value(label), show(body)),
            StmtKind::Label { name, body } => format!("{name}: {}", show(body)),
            StmtKind::Goto(name) => format!("goto {name};"),
            StmtKind::Break => "break;".into(),
            StmtKind::Continue => "continue;".into(),
            StmtKind::Return(result) => format!("return {};", value(result)),
            StmtKind::MemberInit { field, value } => format!("init {} = {};", maybe(field), self.show_expr(value)),
            StmtKind::Asm(asm) => format!(
                "asm {:?} : {} : {};",
                asm.text,
                list(&asm.outputs, |e| self.show_expr(e)),
                list(&asm.inputs, |e| self.show_expr(e))
            ),
            StmtKind::Empty => ";".into(),
            StmtKind::Lost(names) => format!("LOST({});", list(names, |id| self[*id].name.to_string())),
        }
    }

    fn show_function(&self, function: &Function) -> String {
        let values = list(&function.template_values, |(name, value)| format!("{name}={value}"));
        let notes = [(function.owned, " owned"), (function.damaged, " damaged")]
            .map(|(holds, note)| if holds { note } else { "" })
            .concat();
        let bound = function.launch_bound.map(|bound| format!(" bound={bound}")).unwrap_or_default();
        let (Function { name, space, role, templating, .. }, params) =
            (function, list(&function.params, |id| self.show_variable(*id)));
        format!(
            "{space:?} {role:?} {templating:?}{notes}{bound} {name}<{values}>({params}) {}",
            self.show_stmt(&function.body)
        )
    }

    pub fn show_launch(&self, launch: &Launch) -> String {
        let extent =
            |axis: usize| launch.block_hint[axis].map_or(maybe(&launch.block[axis]), |hint| format!("{hint}?"));
        let (name, constants) = (&self[launch.kernel].name, list(&launch.template_args, maybe));
        format!(
            "{name}<{constants}> grid({}) block({}) ({})",
            list(&launch.grid, maybe),
            list(0..3, extent),
            list(&launch.args, maybe)
        )
    }
}

impl Display for Unit {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.functions
            .iter()
            .enumerate()
            .try_for_each(|(at, function)| writeln!(f, "#{at} {}", self.show_function(function)))?;
        self.launches
            .iter()
            .try_for_each(|launch| writeln!(f, "launch #{} {}", launch.kernel.0, self.show_launch(launch)))
    }
}
