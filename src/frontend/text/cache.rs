//! The expanded texts of a unit, which the instances of a template share.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Text;
use super::preprocessed::{Inclusion, Preprocessed};
use crate::source::Span;

/// Nested dispatch macros give a host function this many tokens, and each takes hundreds of bytes.
const HUGE: usize = 20_000;

type Key = (Span, Option<Inclusion>);

/// A huge text gives way to the next, but only once, so none is expanded more than twice.
#[derive(Default)]
pub struct Texts<'a> {
    known: FxHashMap<Key, Rc<Text<'a>>>,
    last_huge: Option<Key>,
    huge: FxHashSet<Key>,
}

impl<'a> Texts<'a> {
    pub fn get(&mut self, record: &Preprocessed<'a>, span: Span, inclusion: Option<Inclusion>) -> Rc<Text<'a>> {
        let key = (span, inclusion);
        let text = self.known.entry(key).or_insert_with(|| Rc::new(Text::new(record, span, inclusion))).clone();
        if text.tokens.len() >= HUGE
            && self.huge.insert(key)
            && let Some(last) = self.last_huge.replace(key)
        {
            self.known.remove(&last);
        }
        text
    }
}
