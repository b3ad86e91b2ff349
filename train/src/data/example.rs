//! One labelled picture.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;
use vision::{Likeness, Picture, Rect, RgbImage, Size};

use super::{Label, import::Unpacked};

/// A picture may have been scaled since it was labelled, but its proportions may differ by this share at most.
const DISTORTION: f32 = 0.05;

/// What a picture is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    /// To learn from
    Train,
    /// To choose the checkpoint and the threshold
    Val,
    /// To judge the result, and nothing else
    Test,
}

impl Split {
    /// Every split, in the order of `as usize`.
    pub const ALL: [Self; 3] = [Self::Train, Self::Val, Self::Test];

    /// Its name in folders and in `data.yaml`.
    pub fn name(self) -> &'static str {
        ["train", "val", "test"][self as usize]
    }

    /// The split that a name such as `Validation`, `instances_train2017` or `obj_valid_data` speaks of.
    pub fn named(name: &str) -> Option<Self> {
        name.to_lowercase().split(|letter: char| !letter.is_alphabetic()).find_map(|word| match word {
            "train" | "training" => Some(Self::Train),
            "val" | "valid" | "validation" => Some(Self::Val),
            "test" | "testing" => Some(Self::Test),
            _ => None,
        })
    }
}

/// A picture file and its animals.
#[derive(Clone)]
pub struct Example {
    /// The file.
    pub path: PathBuf,
    /// Its labels, in fractions of the picture.
    pub labels: Vec<Label>,
    /// Things in it that pass for animals, once [`unite`](super::Collection::unite) has told them from the labels.
    pub lookalikes: Vec<Rect>,
    /// Where its data set puts it, if it says.
    pub split: Option<Split>,
    /// The file of its teacher's features, once [`consult`](crate::teacher::consult) has made one.
    pub features: Option<PathBuf>,
    /// How often it is shown, relative to the pictures of other data sets.
    pub(super) weight: f64,
    /// The size that its label file gives it.
    pub(super) labelled_at: Option<Size>,
    /// Keeps the file on disk, if it came out of an archive.
    pub(super) archive: Option<Arc<Unpacked>>,
}

impl Example {
    pub(super) fn new(path: PathBuf, labels: Vec<Label>, split: Option<Split>) -> Self {
        Self {
            path,
            labels,
            lookalikes: Vec::new(),
            split,
            features: None,
            weight: 1.0,
            labelled_at: None,
            archive: None,
        }
    }

    /// The file as its user knows it.
    pub fn name(&self) -> String {
        let name = self.path.display().to_string();
        self.archive.as_ref().map_or_else(|| name.clone(), |archive| archive.as_packed(&name))
    }

    /// Reads and decodes the picture.
    pub fn picture(&self) -> Result<RgbImage> {
        Ok(self.decode(None)?.into())
    }

    /// Reads the picture, to tell its twins by.
    pub fn likeness(&self) -> Result<Likeness> {
        Ok(Likeness::of(self.decode(Some(Likeness::ENOUGH))?.pixels()))
    }

    fn decode(&self, enough: Option<Size>) -> Result<Picture> {
        let decode = || {
            let picture = decode(&self.path, enough)?;
            let size = picture.pixels().source_size();
            let shape = |size: Size| size.width as f32 / size.height as f32;
            let labelled = self.labelled_at.unwrap_or(size);
            ensure!(
                (shape(size) / shape(labelled)).ln().abs() <= DISTORTION,
                "it is {size} when upright, but its labels are for {labelled}: was it turned or cropped?"
            );
            Ok(picture)
        };
        decode().with_context(|| format!("picture {}", self.name()))
    }
}

pub(super) fn decode(path: &Path, enough: Option<Size>) -> Result<Picture> {
    // The decoders' errors already quote their causes.
    Picture::decode(&fs::read(path)?, enough).map_err(|error| anyhow!("{error}"))
}
