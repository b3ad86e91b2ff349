//! Makes batches. Each depends only on the seed and its place in the run, so a resumed run sees the same ones.

use std::{
    iter,
    ops::Range,
    path::PathBuf,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use anyhow::Result;
use rand::{
    RngExt, SeedableRng,
    seq::{IndexedRandom, SliceRandom},
};
use rayon::prelude::*;
use vision::{Rect, RgbImage, Size, UNCLEAR};

use super::{Dataset, Label, Rng, collage::Collage, dataset::MOST_REPEATS, view::Framing};
use crate::{
    net::{Lesson, Mimic},
    recipe::{Fraction, Recipe, Stage},
};

/// Decoded pictures are kept up to this many bytes; the rest are decoded each time.
const CACHE_BYTES: usize = 4 << 30;
/// Scenes with no animals count as rare below this share, up to a limit past which they would be learnt by heart.
const EMPTY_SHARE: f64 = 0.3;
const MOST_EMPTY_RARITY: f64 = 10.0;
const RENDERED_SIZE: Size = Size::new(640, 360);

/// The samples of one step.
pub struct Batch {
    /// Packed RGB, one sample after another.
    pub pixels: Vec<u8>,
    /// Each sample's animals, in its pixels.
    pub labels: Vec<Vec<Label>>,
    /// What the teacher sees in them, if there is one.
    pub lesson: Lesson,
}

/// A picture with its labels, in fractions of it.
pub(super) struct Scene {
    pub picture: RgbImage,
    pub labels: Vec<Label>,
    pub features: Option<PathBuf>,
}

/// Turns a data set into augmented samples.
pub struct Loader<'a> {
    data: &'a Dataset,
    recipe: &'a Recipe,
    /// How often each picture is shown, relative to the others.
    weights: Vec<f64>,
    /// Every lookalike after the index of its picture, as many times as its data set weighs.
    lookalikes: Vec<(usize, Rect)>,
    lookalike_share: Fraction,
    cache: Vec<OnceLock<Arc<Scene>>>,
    cached_bytes: AtomicUsize,
}

impl<'a> Loader<'a> {
    /// A loader of the training split.
    pub fn new(data: &'a Dataset, recipe: &'a Recipe) -> Self {
        let mut counts = vec![0.0; data.classes.len()];
        data.train.iter().flat_map(|example| &example.labels).for_each(|label| counts[label.class] += 1.0);
        let commonest = counts.iter().copied().fold(1.0, f64::max);
        let empty = data.train.iter().filter(|example| example.labels.is_empty()).count();
        let empty_rarity = (EMPTY_SHARE * data.train.len() as f64 / empty.max(1) as f64).clamp(1.0, MOST_EMPTY_RARITY);
        let weights = data.train.iter().map(|example| {
            let rarity = example.labels.iter().map(|label| commonest / counts[label.class]).reduce(f64::max);
            example.weight * rarity.unwrap_or(empty_rarity).powf(recipe.augment.balance.get())
        });
        let lookalikes = data.train.iter().enumerate().flat_map(|(index, example)| {
            example
                .lookalikes
                .iter()
                .flat_map(move |&rect| iter::repeat_n((index, rect), example.weight.round() as usize))
        });
        let distinct: usize = data.train.iter().map(|example| example.lookalikes.len()).sum();
        let most = MOST_REPEATS * distinct as f64 / data.train.len() as f64;
        let lookalike_share = Fraction(recipe.augment.lookalikes.get().min(most));
        let cache = data.train.iter().map(|_| OnceLock::new()).collect();
        Self {
            data,
            recipe,
            weights: weights.collect(),
            lookalikes: lookalikes.collect(),
            lookalike_share,
            cache,
            cached_bytes: AtomicUsize::new(0),
        }
    }

    /// An epoch's batches from its sample number `first`, each made on all cores.
    pub fn epoch(&self, epoch: usize, stage: Stage, first: usize) -> impl Iterator<Item = Result<Batch>> + Send {
        let order = self.order(epoch);
        (first..order.len()).step_by(stage.batch.get()).map(move |start| {
            // The last batch wraps round to stay full, since batch norm needs company.
            self.batch(epoch, &stage, &order, start..start + stage.batch.get())
        })
    }

    fn rng(&self, epoch: usize, sample: usize) -> Rng {
        let key = [self.recipe.seed.into(), epoch as u64, sample as u64, 0].map(u64::to_le_bytes);
        Rng::from_seed(bytemuck::cast(key))
    }

    /// Each picture about as often as its weight asks, shuffled: exactly once if the weights are equal.
    fn order(&self, epoch: usize) -> Vec<usize> {
        let mut rng = self.rng(epoch, usize::MAX);
        let mean = self.weights.iter().sum::<f64>() / self.weights.len() as f64;
        let (mut order, mut due) = (Vec::new(), rng.random_range(0.01..0.99));
        for (index, weight) in self.weights.iter().enumerate() {
            due += weight / mean;
            order.resize(due as usize, index);
        }
        order.shuffle(&mut rng);
        order
    }

    fn batch(&self, epoch: usize, stage: &Stage, order: &[usize], samples: Range<usize>) -> Result<Batch> {
        let mut pixels = vec![[0; 3]; samples.len() * stage.size.0.pixels()];
        let samples = pixels.par_chunks_exact_mut(stage.size.0.pixels()).zip(samples).map(|(pixels, sample)| {
            let (rng, augment) = (&mut self.rng(epoch, sample), &self.recipe.augment);
            let framing =
                Framing { augment, zoom: stage.zoom, input: self.recipe.input.0, unclear: self.class(UNCLEAR) };
            let mut collage = Collage { pixels, stage, framing, labels: Vec::new(), lesson: Lesson::default() };
            let mut index = order[sample % order.len()];
            for tile in collage.tiles(rng) {
                let (scene, lookalike) = self.subject(index, rng)?;
                collage.paste(&scene, lookalike, tile, rng)?;
                index = order.choose(rng).copied().unwrap_or(index);
            }
            Ok((collage.labels, collage.lesson))
        });
        let (labels, lessons): (_, Vec<_>) = samples.collect::<Result<_>>()?;
        let cells = stage.size.0.pixels() as i64 / i64::from(Mimic::STRIDE.pow(2));
        let mut lesson = Lesson::default();
        for (sample, own) in (0..).zip(lessons) {
            lesson.cells.extend(own.cells.iter().map(|cell| sample * cells + cell));
            lesson.features.extend(own.features);
        }
        Ok(Batch { pixels: pixels.into_flattened(), labels, lesson })
    }

    /// What a tile shows: mostly the picture that is due, else a rendered one, or one with a lookalike to aim at.
    fn subject(&self, due: usize, rng: &mut Rng) -> Result<(Arc<Scene>, Option<Rect>)> {
        if self.recipe.augment.rendered.happens(rng) {
            return Ok((self.rendered(rng), None));
        }
        let lookalike = self.lookalikes.choose(rng).filter(|_| self.lookalike_share.happens(rng));
        let (index, lookalike) = lookalike.copied().unzip();
        Ok((self.scene(index.unwrap_or(due))?, lookalike))
    }

    fn class(&self, name: &str) -> Option<usize> {
        self.data.classes.iter().position(|class| class == name)
    }

    fn scene(&self, index: usize) -> Result<Arc<Scene>> {
        if let Some(scene) = self.cache[index].get() {
            return Ok(scene.clone());
        }
        let example = &self.data.train[index];
        let (labels, features) = (example.labels.clone(), example.features.clone().filter(|_| self.recipe.distils()));
        let scene = Arc::new(Scene { picture: example.picture()?, labels, features });
        let bytes = scene.picture.len();
        let room = |used: usize| Some(used + bytes).filter(|&used| used <= CACHE_BYTES);
        if self.cached_bytes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, room).is_ok() {
            self.cache[index].get_or_init(|| scene.clone());
        }
        Ok(scene)
    }

    fn rendered(&self, rng: &mut Rng) -> Arc<Scene> {
        let pasture = sim::Pasture::new(rng.random(), RENDERED_SIZE);
        let whole = RENDERED_SIZE.rect();
        let labels = pasture.truth().into_iter().filter(|animal| animal.visible > 0.25).filter_map(|animal| {
            let behaviour = self.class(animal.behaviour.name()).filter(|_| animal.visible > 0.5);
            let rect = animal.rect.intersection(whole).scaled(whole.x1.recip(), whole.y1.recip());
            Some(Label { class: behaviour.or(self.class(UNCLEAR))?, rect }).filter(|_| rect.area() > 0.0)
        });
        Arc::new(Scene { labels: labels.collect(), picture: pasture.render(), features: None })
    }
}
