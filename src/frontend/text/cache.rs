//! The expanded texts of a unit, which the instances of a template share.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Text;
use super::preprocessed::{Inclusion, Preprocessed};
use crate::source::Span;

/// Nested dispatch macros give a host function this many tokens, and each takes hundreds of bytes.
const HUGE: usize = 20_000;

type Key = (Span, Option<Inclusion>);

/// A huge text that is no longer in use gives way to the next text, but only once, so none is expanded more than twice.
#[derive(Default)]
pub struct Texts<'a> {
    known: FxHashMap<Key, Rc<Text<'a>>>,
    last_huge: Option<Key>,
    huge: FxHashSet<Key>,
}

impl<'a> Texts<'a> {
    pub fn get(&mut self, record: &Preprocessed<'a>, span: Span, inclusion: Option<Inclusion>) -> Rc<Text<'a>> {
        let key = (span, inclusion);
        if let Some(text) = self.known.get(&key) {
            return text.clone();
        }
        if let Some(last) = self.last_huge.take_if(|last| Rc::strong_count(&self.known[last]) == 1) {
            self.known.remove(&last);
        }
        let text = Rc::new(Text::new(record, span, inclusion));
        if text.tokens.len() >= HUGE && self.huge.insert(key) {
            self.last_huge = Some(key);
        }
        self.known.insert(key, text.clone());
        text
    }
}
