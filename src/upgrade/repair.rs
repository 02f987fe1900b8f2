//! Some findings, with the one fix for all of them or the reason why there is none.

use crate::rewrite::Edit;
use crate::rules::{Finding, Rule, Subject};
use crate::source::{Loc, Span};

pub struct Repair {
    pub findings: Vec<Finding>,
    /// What a review calls it: a function, or a kind of change.
    pub title: String,
    pub outcome: Result<Fix, Refusal>,
}

#[derive(Default)]
pub struct Fix {
    pub edits: Vec<Edit>,
    pub reason: String,
    /// The places whose new text needs a header.
    pub needs: Vec<(Header, Span)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Header {
    Textures,
    Calls,
    Toolkit(&'static str),
}

#[derive(Clone)]
pub struct Refusal {
    pub reason: String,
    pub step: String,
}

impl Refusal {
    pub fn new(reason: impl Into<String>, step: impl Into<String>) -> Refusal {
        Refusal { reason: reason.into(), step: step.into() }
    }
}

impl Fix {
    pub fn new(edits: Vec<Edit>, reason: impl Into<String>) -> Fix {
        Fix { edits, reason: reason.into(), needs: Vec::new() }
    }

    pub fn needing(mut self, header: Header, at: Span) -> Fix {
        self.needs.push((header, at));
        self
    }
}

/// A finding that rests on its text alone, and lies in no function.
pub fn finding(rule: Rule, span: Span, message: String, harm: String) -> Finding {
    Finding {
        rule,
        span,
        function: String::new(),
        function_key: Loc { span, in_macro: None },
        message,
        harm,
        related: Vec::new(),
        witness: Default::default(),
        subject: Subject::Text,
        is_harmless: false,
    }
}
