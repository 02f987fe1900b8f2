//! Where the types of declarations are written, so that a rewrite can declare them again in the user's own words.

use super::body::Body;
use crate::frontend::text::Run;
use crate::ir::{Declarator, Spelling, VarId};
use crate::source::Span;

/// Words before a function's name that are no part of its result's type.
fn is_function_specifier(word: &str) -> bool {
    matches!(
        word,
        "static" | "extern" | "inline" | "constexpr" | "friend" | "virtual" | "explicit" | "__inline__" | "__inline"
    ) || matches!(word, "__device__" | "__host__" | "__global__")
}

impl Body<'_, '_, '_> {
    /// `run` is a whole declaration, with or without its `;`.
    pub fn spell_declaration(&mut self, run: Run, declarators: &[Declarator]) {
        let text = self.text;
        let Some(specifiers) = self.specifier_run(run.start) else { return };
        let end = run.end - usize::from(text.is(run.end - 1, ";"));
        let (mut names, mut from) = (Vec::new(), specifiers.end);
        for declarator in declarators {
            let Some(name) = self.name_in(from..end, declarator.var) else { return };
            names.push(name);
            from = name + 1;
        }
        let comma_before = |name: usize| (specifiers.end..name).rfind(|&at| text.is(at, ","));
        for (at, (declarator, &name)) in declarators.iter().zip(&names).enumerate() {
            let start = comma_before(name).filter(|_| at > 0).map_or(specifiers.end, |comma| comma + 1);
            let end = names.get(at + 1).map_or(Some(end), |&next| comma_before(next));
            self.unit.unit.variables[declarator.var.0 as usize].spelling =
                end.and_then(|end| self.spelling(specifiers.clone(), start..end, name)).map(Box::new);
        }
    }

    /// `list` lies between the brackets.
    pub fn spell_parameters(&mut self, list: Run, parameters: &[VarId]) {
        for (run, &parameter) in self.text.split(list, |_, _| true).into_iter().zip(parameters) {
            let spelling = self.specifier_run(run.start).and_then(|specifiers| {
                let name = self.name_in(specifiers.end..run.end, parameter)?;
                self.spelling(specifiers.clone(), specifiers.end..run.end, name)
            });
            self.unit.unit.variables[parameter.0 as usize].spelling = spelling.map(Box::new);
        }
    }

    /// The type among the words before a function's name. `head` ends at that name.
    pub fn spell_result(&self, head: Run) -> Option<Span> {
        let text = self.text;
        let mut start = head.start;
        while start < head.end {
            start = match text.get(start) {
                "template" => text.after_angles_with_defaults(start + 1)?,
                "__attribute__" | "__launch_bounds__" => text.after(start + 1),
                word if is_function_specifier(word) || word.starts_with('"') => start + 1,
                _ => break,
            };
        }
        let is_own_name = |at: &usize| text.name(*at, |_, _| true).is_some_and(|name| name.name == head.end);
        let mut end = (start + 1..head.end).filter(|&at| text.is_word(at)).find(is_own_name).unwrap_or(head.end);
        while end > start && is_function_specifier(text.get(end - 1)) {
            end -= 1;
        }
        // A macro that holds the type and other words too does not stand for the type.
        let is_apart = |at: usize| at == 0 || text.tokens[at - 1].at() != text.tokens[at].at();
        (start < end && is_apart(start) && is_apart(end)).then(|| self.written_beside(start..end, head.end))?
    }

    fn name_in(&self, mut run: Run, variable: VarId) -> Option<usize> {
        let variable = &self.unit.unit[variable];
        run.find(|&at| self.text.is(at, &variable.name) && self.text.loc(at..at + 1) == variable.loc)
    }

    /// `own` is one declarator with its initialiser.
    fn spelling(&self, specifiers: Run, own: Run, name: usize) -> Option<Spelling> {
        let text = self.text;
        let starts_initialiser = |&at: &usize| match text.get(at) {
            "=" | "{" => true,
            "(" => text.is(at - 1, "]") || at == name + 1,
            _ => false,
        };
        let end = text.outer(own.clone()).filter(|&at| at > name).find(starts_initialiser).unwrap_or(own.end);
        let specifiers = self.written_beside(specifiers, name)?;
        let mut declarator = self.written_beside(own.start..end, name)?;
        // The `*` may come from the macro that gives the type.
        declarator.start = declarator.start.max(specifiers.end);
        let initialiser = if end < own.end { Some(self.written_beside(end..own.end, name)?) } else { None };
        Some(Spelling { specifiers, declarator, initialiser })
    }

    /// The text that gives a run, in the function or the macro's body in which the token `name` is written.
    fn written_beside(&self, run: Run, name: usize) -> Option<Span> {
        let (_, way) = self.text.tokens[name].path.split_last()?;
        let step = |at: usize| {
            let path = &self.text.tokens.get(at)?.path;
            path.get(way.len()).copied().filter(|_| path.starts_with(way))
        };
        let (first, last) = (step(run.start)?, step(run.end.checked_sub(1)?)?);
        (!run.is_empty() && first.file == last.file).then_some(Span { end: last.end, ..first })
    }
}
