//! Chooses the instances of each kernel that are run.

use std::collections::BTreeMap;

use super::Kernel;

const MOST_INSTANCES: usize = 12;

/// Keeps the order, and gives each item with the number of its kernel's instances that were chosen.
///
/// Where a launch is in sight, the copies that have none are left out: made-up shapes and template arguments would
/// accuse a fix of what the program never does.
pub fn sample<T>(items: Vec<T>, kernel_of: impl Fn(&T) -> &Kernel) -> Vec<(T, usize)> {
    let mut families = BTreeMap::<_, Vec<usize>>::new();
    for (at, item) in items.iter().enumerate() {
        families.entry(kernel_of(item).span).or_default().push(at);
    }
    let mut counts = vec![0; items.len()];
    for mut family in families.into_values() {
        let is_launched = |at: &usize| kernel_of(&items[*at]).is_launched;
        if family.iter().any(is_launched) {
            family.retain(is_launched);
        }
        let count = family.len().min(MOST_INSTANCES);
        for turn in 0..count {
            // Instances tend to come in rows of like length, so an even stride could meet one column only.
            let share = &family[turn * family.len() / count..(turn + 1) * family.len() / count];
            counts[share[turn % share.len()]] = count;
        }
    }
    items.into_iter().zip(counts).filter(|(_, count)| *count > 0).collect()
}
