//! What a large network sees in each training picture, worked out once and kept on disk for the detector to imitate.

mod dino;

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
pub use dino::Dino;
use dino::PATCH;
use image::imageops::{FilterType, resize};
use indicatif::ProgressIterator;
use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use tch::Kind;
use vision::{RgbImage, Size};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use crate::{
    checkpoint::{bytes, write_atomically},
    data::Example,
    evaluate::pictures,
    fit::Hardware,
};

/// The length of a feature.
pub const CHANNELS: usize = 384;
/// A picture is scaled down to about this many patches, which sets the teacher's time and the cache's size.
const PATCHES: f32 = 400.0;
/// Features are stored as whole numbers of this step. Their spread is about 2.
const STEP: f64 = 0.125;
const TENSOR: &str = "features";

/// Gives each example the teacher's features, and works out those that the folder beside its `weights` lacks.
pub fn consult(weights: &Path, examples: &mut [Example], hardware: Hardware) -> Result<()> {
    let dino = Dino::read(weights, hardware).with_context(|| format!("teacher {}", weights.display()))?;
    let (seed, folder) = (xxh3_64(&fs::read(weights)?), weights.with_extension("features"));
    fs::create_dir_all(&folder).with_context(|| format!("folder {}", folder.display()))?;
    log::info!("keeping the teacher's features in {}", folder.display());
    for example in examples.iter_mut().progress() {
        let contents = fs::read(&example.path).with_context(|| format!("picture {}", example.name()))?;
        let file = folder.join(format!("{:032x}.safetensors", xxh3_128_with_seed(&contents, seed)));
        if !file.exists() {
            write_atomically(&file, &describe(&dino, &example.picture()?)?)?;
        }
        example.features = Some(file);
    }
    Ok(())
}

fn describe(dino: &Dino, picture: &RgbImage) -> Result<Vec<u8>> {
    let sides = [picture.width(), picture.height()].map(|side| side as f32 / PATCH as f32);
    let scale = (PATCHES / (sides[0] * sides[1])).sqrt().min(1.0);
    let [width, height] = sides.map(|side| (side * scale).round().clamp(1.0, PATCHES) as u32 * PATCH);
    let scaled = resize(picture, width, height, FilterType::Triangle);
    let features = dino.features(&pictures(&scaled, Size::new(width, height)))?;
    let steps = bytes(&(&features / STEP).round().clamp(-127.0, 127.0).to_kind(Kind::Int8));
    let shape = features.size().iter().map(|&side| side as usize).collect();
    Ok(safetensors::serialize([(TENSOR, TensorView::new(Dtype::I8, shape, &steps)?)], None)?)
}

/// The teacher's features of one picture, on a grid that covers it.
pub struct FeatureMap {
    columns: usize,
    cells: Vec<[i8; CHANNELS]>,
}

impl FeatureMap {
    /// Reads a file that [`consult`] wrote.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let file = fs::read(path)?;
            let stored = SafeTensors::deserialize(&file)?.tensor(TENSOR)?;
            ensure!(stored.dtype() == Dtype::I8 && matches!(stored.shape(), [(1..), (1..), CHANNELS]), "a wrong shape");
            Ok(Self { columns: stored.shape()[1], cells: bytemuck::cast_slice(stored.data()).as_chunks().0.into() })
        };
        read().with_context(|| format!("the teacher's features {}; delete the file to make it anew", path.display()))
    }

    /// The feature at a point, given in fractions of the picture, blended from the four cells around it.
    pub fn at(&self, [x, y]: [f32; 2]) -> [f32; CHANNELS] {
        let neighbours = |fraction: f32, count: usize| {
            let place = (fraction * count as f32 - 0.5).clamp(0.0, count as f32 - 1.0);
            [(place.floor() as usize, 1.0 - place.fract()), (place.ceil() as usize, place.fract())]
        };
        let mut feature = [0.0; CHANNELS];
        for (row, down) in neighbours(y, self.cells.len() / self.columns) {
            for (column, across) in neighbours(x, self.columns) {
                let (cell, share) = (&self.cells[row * self.columns + column], down * across * STEP as f32);
                feature.iter_mut().zip(cell).for_each(|(sum, &steps)| *sum += share * f32::from(steps));
            }
        }
        feature
    }
}
