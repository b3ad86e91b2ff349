//! Class names, which decide what is the same behaviour in two lists.

use anyhow::{Result, ensure};

/// Marks a rock, a person or a dog that a model takes for livestock. No model has an output for it.
pub const LOOKALIKE: &str = "lookalike";
const MOST: usize = 1000;

/// The node knows behaviours such as `lie` and `unclear` by their lower-case names.
pub fn tidy(name: &str) -> String {
    name.trim().to_lowercase()
}

/// A list of classes as someone wrote it, tidied and checked.
pub fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<String>> {
    let classes: Vec<_> = names.into_iter().map(|name| tidy(name.as_ref())).collect();
    ensure!(!classes.is_empty(), "it names no classes");
    ensure!(classes.len() <= MOST, "it names over {MOST} classes");
    for (index, name) in classes.iter().enumerate() {
        ensure!(!name.is_empty() && !name.contains(char::is_control), "class {index} cannot be called {name:?}");
        ensure!(!classes[..index].contains(name), "two classes are called {name:?}");
    }
    Ok(classes)
}

/// Where a behaviour stands in a list, under its own name or else with or without `-ing`.
pub fn find(classes: &[String], name: &str) -> Option<usize> {
    let exact = classes.iter().position(|class| class == name);
    exact.or_else(|| classes.iter().position(|class| is_gerund(class, name) || is_gerund(name, class)))
}

fn is_gerund(word: &str, verb: &str) -> bool {
    word.strip_suffix("ing").is_some_and(|stem| {
        let doubled = stem.strip_prefix(verb).is_some_and(|rest| rest.len() <= 1 && verb.ends_with(rest));
        let softened = stem.strip_suffix('y').is_some_and(|start| verb.strip_suffix("ie") == Some(start));
        doubled || softened || verb.strip_suffix('e') == Some(stem)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verb_and_its_gerund_are_one_behaviour() {
        let classes = listed(["Lying", "eat", "graze", "running", "standing", "stand"]).unwrap();
        let cases = [("lie", 0), ("eating", 1), ("grazing", 2), ("run", 3), ("standing", 4), ("stand", 5)];
        for (name, index) in cases {
            assert_eq!(find(&classes, name), Some(index), "{name}");
        }
        for name in ["licking", "ruminating", "ing", "e"] {
            assert_eq!(find(&classes, name), None, "{name}");
        }
    }
}
