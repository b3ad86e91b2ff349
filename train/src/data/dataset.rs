//! Labelled pictures in their splits, from one data set or several.

use std::{
    collections::HashSet,
    hash::Hasher,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use xxhash_rust::xxh3::Xxh3;

use super::{Collection, Example, Split, classes};

/// A lookalike, or a picture of a small set, is shown at most this many times its share, lest it be learnt by heart.
pub(super) const MOST_REPEATS: f64 = 10.0;

/// The pictures to learn from, and those that judge the result.
pub struct Dataset {
    /// The behaviours, in the order of their ids.
    pub classes: Vec<String>,
    /// The training split.
    pub train: Vec<Example>,
    /// The validation split.
    pub val: Vec<Example>,
    /// The test split, which may be empty.
    pub test: Vec<Example>,
}

impl Dataset {
    /// Reads a data set in any of the forms that [`Collection::read`] knows, and refuses one with a broken label.
    pub fn read(path: &Path) -> Result<Self> {
        Self::mixed(&[path.into()])
    }

    /// Trains on every set in equal shares, and validates and tests on the first alone.
    pub fn mixed(paths: &[PathBuf]) -> Result<Self> {
        let mut sets = paths.iter().map(|path| Collection::read(path, None)?.sound()).collect::<Result<Vec<_>>>()?;
        let classes = Collection::unite(&mut sets)?;
        let mut splits = sets.into_iter().map(|set| {
            let mut splits = [const { Vec::new() }; 3];
            for example in set.examples {
                splits[example.split.unwrap_or(Split::Train) as usize].push(example);
            }
            splits
        });
        let [train, val, test] = splits.next().context("no data set was given")?;
        for (examples, purpose) in [(&train, "training"), (&val, "validation")] {
            ensure!(
                examples.iter().any(|example| !example.labels.is_empty()),
                "data set {} has no labels for {purpose}; `herdcam-train dataset split` makes the splits",
                paths[0].display()
            );
        }

        let held_out: HashSet<_> = val.iter().chain(&test).map(|example| &example.path).collect();
        if let Some(both) = train.iter().find(|example| held_out.contains(&example.path)) {
            bail!("{} is both trained on and judged by; `herdcam-train dataset split` makes the splits", both.name());
        }
        let mut parts = vec![train];
        parts.extend(splits.map(|[mut train, ..]| {
            train.retain(|example| !held_out.contains(&example.path));
            train
        }));
        let largest = parts.iter().map(Vec::len).max().unwrap_or_default() as f64;
        for part in &mut parts {
            let weight = MOST_REPEATS.min(largest / part.len() as f64);
            part.iter_mut().for_each(|example| example.weight = weight);
        }
        Ok(Self { classes, train: parts.into_iter().flatten().collect(), val, test })
    }

    /// A hash of the classes, and of each split's file names and labels.
    pub fn fingerprint(&self) -> Xxh3 {
        let mut fingerprint = Xxh3::new();
        fingerprint.update(self.classes.join("\n").as_bytes());
        for split in [&self.train, &self.val, &self.test] {
            fingerprint.write_usize(split.len());
            for example in split {
                fingerprint.update(example.path.file_name().unwrap_or_default().as_encoded_bytes());
                for label in &example.labels {
                    fingerprint.write_usize(label.class);
                    fingerprint.update(bytemuck::bytes_of(&label.rect.edges()));
                }
                example.lookalikes.iter().for_each(|rect| fingerprint.update(bytemuck::bytes_of(&rect.edges())));
            }
        }
        fingerprint
    }

    /// The pictures of one split.
    pub fn split(&self, split: Split) -> &[Example] {
        [&self.train, &self.val, &self.test][split as usize]
    }

    /// Numbers the labels as a model numbers its classes.
    pub fn for_model(mut self, known: &[String]) -> Result<Self> {
        let ids = self.classes.iter().map(|name| {
            classes::find(known, name)
                .with_context(|| format!("the data set has {name:?}, but the weights know only {}", known.join(", ")))
        });
        let ids = ids.collect::<Result<Vec<_>>>()?;
        let examples = [&mut self.train, &mut self.val, &mut self.test].into_iter().flatten();
        examples.flat_map(|example| &mut example.labels).for_each(|label| label.class = ids[label.class]);
        Ok(Self { classes: known.into(), ..self })
    }
}
