//! Reads labels in the forms that labelling tools export.

mod archive;
mod coco;
mod label_studio;
mod labelme;
mod pictures;
mod reader;
mod sheet;
mod xml;
mod yolo;

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
pub(super) use archive::Unpacked;
pub use pictures::original_stem;
use reader::Reader;

use super::{Example, classes};

const MOST_TEXT_BYTES: u64 = 1 << 30;

/// All that one export holds, sound or not.
pub struct Collection {
    /// The folder or file that it was read from.
    pub source: PathBuf,
    /// The folder in which its files lie.
    pub root: PathBuf,
    /// The behaviours, in the order of their ids.
    pub classes: Vec<String>,
    /// The pictures, each with its sound labels.
    pub examples: Vec<Example>,
    /// A line for each broken label, with its file and place.
    pub faults: Vec<String>,
    /// What else its user should know.
    pub notes: Vec<String>,
}

impl Collection {
    /// Reads a folder, a zip archive or one label file: YOLO, COCO, Pascal VOC, CVAT, Label Studio or X-AnyLabeling.
    ///
    /// `pictures` is a further folder in which to look, for an export that holds labels alone.
    pub fn read(source: &Path, pictures: Option<&Path>) -> Result<Self> {
        let read = || {
            fs::metadata(source)?;
            if extension(source) != "zip" || source.is_dir() {
                return Reader::read(source, pictures);
            }
            let archive = Arc::new(Unpacked::new(source)?);
            let mut found = Reader::read(archive.folder(), pictures)
                .map_err(|error| anyhow!(archive.as_packed(&format!("{error:#}"))))?;
            found.faults.iter_mut().for_each(|fault| *fault = archive.as_packed(fault));
            found.examples.iter_mut().for_each(|example| example.archive = Some(archive.clone()));
            Ok(Self { source: source.into(), ..found })
        };
        read().with_context(|| format!("data set {}", source.display()))
    }

    /// Logs the notes, and fails on the first fault.
    pub fn sound(self) -> Result<Self> {
        match &self.faults[..] {
            [] => self.notes.iter().for_each(|note| log::warn!("{}: {note}", self.source.display())),
            [only] => bail!("{only}"),
            [first, rest @ ..] => bail!("{first} (and {} more, which `herdcam-train dataset check` lists)", rest.len()),
        }
        Ok(self)
    }

    /// Gives the sets one list of behaviours: the longest of theirs, which must hold the others.
    pub fn unite(sets: &mut [Self]) -> Result<Vec<String>> {
        sets.iter_mut().for_each(Self::set_lookalikes_aside);
        let longest = sets.iter().rev().max_by_key(|set| set.classes.len()).context("no data set was given")?;
        let (united, owner) = (longest.classes.clone(), longest.source.clone());
        for set in sets {
            let ids = set.classes.iter().map(|name| {
                classes::find(&united, name).map(Some).with_context(|| {
                    format!(
                        "{} has the class {name:?} and {} does not; `herdcam-train dataset split --rename` matches them",
                        set.source.display(),
                        owner.display()
                    )
                })
            });
            set.renumber(&ids.collect::<Result<Vec<_>>>()?, united.clone());
        }
        Ok(united)
    }

    /// Gives each class another name, or with `None` drops its labels. Classes that come to share a name are merged.
    pub fn rename(&mut self, new_name: impl Fn(&str) -> Option<String>) {
        let mut renamed = Vec::new();
        let ids: Vec<_> = self.classes.iter().map(|name| Some(enrol(&mut renamed, new_name(name)?))).collect();
        self.renumber(&ids, renamed);
    }

    /// Takes the boxes of lookalikes out of the labels, and their class out of the list, since they are not animals.
    fn set_lookalikes_aside(&mut self) {
        for example in &mut self.examples {
            let lookalikes = example.labels.iter().filter(|label| self.classes[label.class] == classes::LOOKALIKE);
            example.lookalikes = lookalikes.map(|label| label.rect).collect();
        }
        self.rename(|name| (name != classes::LOOKALIKE).then(|| name.into()));
    }

    fn renumber(&mut self, ids: &[Option<usize>], classes: Vec<String>) {
        for example in &mut self.examples {
            example.labels.retain_mut(|label| ids[label.class].map(|id| label.class = id).is_some());
        }
        self.classes = classes;
    }
}

/// The id of a class, which is added if it is new.
fn enrol(classes: &mut Vec<String>, name: String) -> usize {
    classes.iter().position(|class| *class == name).unwrap_or_else(|| {
        classes.push(name);
        classes.len() - 1
    })
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn read_text(path: &Path) -> Result<String> {
    let metadata = fs::metadata(path)?;
    ensure!(metadata.is_file() && metadata.len() <= MOST_TEXT_BYTES, "it is not a file of at most 1 GiB");
    match fs::read_to_string(path) {
        Ok(text) => Ok(text.strip_prefix('\u{feff}').map(String::from).unwrap_or(text)),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => bail!("it is not UTF-8 text; save it as that"),
        Err(error) => Err(error.into()),
    }
}
