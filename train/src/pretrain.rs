//! Light Encoder pre-training: the shallow layers first learn to tell daylight, infrared and abnormal light apart.

use std::{num::NonZeroUsize, path::Path, time::Instant};

use anyhow::{Context, Result};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use rayon::prelude::*;
use tch::{Kind, Tensor};
use vision::{Letterboxer, RgbImage};

use crate::{
    checkpoint::{self, Checkpoint, Header},
    data::{Example, Tint},
    evaluate::pictures,
    fit::{Hardware, SAVE_EVERY},
    learner::{gradients, workers},
    lighting::{Lighting, lighting},
    net::{self, Eager, LightEncoder},
    optimiser::Optimiser,
    recipe::{Augment, Fraction, Recipe},
};

/// The run's epochs for each one of pre-training.
const EPOCHS_EACH: usize = 10;
/// One training picture in this many is kept back to measure the classifier.
const HELD_OUT: usize = 5;
const DROPOUT: f64 = 0.1;

/// What pre-training takes from its run.
pub(crate) struct Pretraining<'a> {
    pub recipe: &'a Recipe,
    pub examples: &'a [Example],
    pub hardware: Hardware,
}

/// The samples of one step.
struct Batch {
    pictures: Tensor,
    lights: Tensor,
}

impl Pretraining<'_> {
    /// Trains the encoder, or resumes it from `file`. Gives `None` if it had to `stop` first.
    pub fn run(&self, file: &Path, mut header: Header, stop: &dyn Fn() -> bool) -> Result<Option<LightEncoder>> {
        let Self { recipe, examples, hardware: Hardware { device, kind } } = *self;
        let encoder = LightEncoder::new(recipe.network, device);
        let mut optimiser = Optimiser::new(recipe.optimiser, encoder.params.trainable(), kind);
        let worker = workers(NonZeroUsize::MIN, device)?;
        if file.exists() {
            let stored = Checkpoint::read(file)?;
            net::restore(encoder.params.named().chain(optimiser.state()), &stored.tensors)
                .with_context(|| format!("{} was made with another recipe", file.display()))?;
            header.progress = stored.header.progress;
        }

        let part = |held_out| (1..).zip(examples).filter(move |(number, _)| (number % HELD_OUT == 0) == held_out);
        let [learnt, held_out] = [false, true].map(|side| Vec::from_iter(part(side).map(|(_, example)| example)));
        let (size, epochs) = (recipe.stages[0].batch.get(), recipe.epochs().len().div_ceil(EPOCHS_EACH));
        let steps = (epochs * learnt.len()).div_ceil(size) as u64;
        log::info!("pre-training the light encoder: {} of {steps} steps are done", header.progress.step);
        let mut saved = Instant::now();
        for step in header.progress.step + 1..=steps {
            let rng = &mut self.rng(step);
            let batch = self.batch(&Vec::from_iter((0..size).flat_map(|_| learnt.choose(rng).copied())), rng)?;
            let survives = (0..size * LightEncoder::FEATURES as usize).map(|_| f32::from(!rng.random_bool(DROPOUT)));
            let dropout = Tensor::from_slice(&Vec::from_iter(survives)).to_device(device) / (1.0 - DROPOUT);
            let logits = encoder.logits(Eager { training: true, kind }, &batch.pictures, Some(&dropout));
            let rate = recipe.optimiser.rate((step as f64 - 0.5) / steps as f64 * epochs as f64, epochs as f64);
            let gradients = gradients(&logits.cross_entropy_for_logits(&batch.lights), encoder.params.trainable());
            worker.install(|| optimiser.step(gradients, rate, step));

            header.progress.step = step;
            let stopping = stop();
            if stopping || step == steps || saved.elapsed() >= SAVE_EVERY {
                checkpoint::write(file, &header, encoder.params.named().chain(optimiser.state()), Kind::Float)?;
                saved = Instant::now();
            }
            if stopping {
                return Ok(None);
            }
        }

        let (_guard, rng, mut right) = (tch::no_grad_guard(), &mut self.rng(0), 0);
        for examples in held_out.chunks(size) {
            let batch = self.batch(examples, rng)?;
            let guesses = encoder.logits(Eager { training: false, kind }, &batch.pictures, None).argmax(1, false);
            right += guesses.eq_tensor(&batch.lights).sum(Kind::Int64).int64_value(&[]);
        }
        log::info!("the light encoder gives the derived label of {right} of {} held-out pictures", held_out.len());
        Ok(Some(encoder))
    }

    /// Each step has a generator of its own, so that a resumed run sees the same samples.
    fn rng(&self, step: u64) -> StdRng {
        StdRng::seed_from_u64(step << 32 | u64::from(self.recipe.seed))
    }

    fn batch(&self, examples: &[&Example], rng: &mut StdRng) -> Result<Batch> {
        let (size, device) = (self.recipe.stages[0].size.0, self.hardware.device);
        let seeds: Vec<u64> = examples.iter().map(|_| rng.random()).collect();
        let mut pixels = vec![0; examples.len() * size.pixels() * 3];
        let samples = pixels.par_chunks_exact_mut(size.pixels() * 3).zip(examples).zip(seeds);
        let lights = samples.map(|((pixels, example), seed)| {
            let mut picture = example.picture()?;
            let light = relight(&mut picture, &mut StdRng::seed_from_u64(seed));
            Letterboxer::default().fill(&picture, size, pixels);
            Ok(light as i64)
        });
        let lights = Tensor::from_slice(&lights.collect::<Result<Vec<_>>>()?).to_device(device);
        Ok(Batch { pictures: pictures(&pixels, size).to_device(device), lights })
    }
}

/// Labels a picture by its own light, but turns two daylight pictures in three into the other kinds, which are rare.
fn relight(picture: &mut RgbImage, rng: &mut StdRng) -> Lighting {
    let own = lighting(picture);
    if own != Lighting::Daylight {
        return own;
    }
    let light = Lighting::ALL[rng.random_range(0..Lighting::ALL.len())];
    match light {
        Lighting::Daylight => {}
        Lighting::Infrared => {
            let night = Tint::random(&Augment { grey: Fraction(1.0), ..Augment::default() }, rng);
            picture.pixels_mut().for_each(|pixel| pixel.0 = night.apply(pixel.0));
        }
        Lighting::Abnormal => disturb(picture, rng),
    }
    light
}

/// Gives a picture one of the paper's abnormal lights: dusk, sun through a blue panel, or a lamp's spot at night.
fn disturb(picture: &mut RgbImage, rng: &mut StdRng) {
    let (ambient, lamp) = match rng.random_range(0..3) {
        0 => ([rng.random_range(0.12..0.3); 3], 0.0),
        1 => ([0.3..0.6, 0.6..0.8, 1.3..1.8].map(|gain| rng.random_range(gain)), 0.0),
        _ => ([rng.random_range(0.15..0.35); 3], rng.random_range(2.0..5.0f32)),
    };
    let sides = [picture.width(), picture.height()].map(|side| side as f32);
    let centre = sides.map(|side| side * rng.random::<f32>());
    let radius = sides[0].min(sides[1]) * rng.random_range(0.15..0.4);
    for (x, y, pixel) in picture.enumerate_pixels_mut() {
        let away = ((x as f32 - centre[0]).powi(2) + (y as f32 - centre[1]).powi(2)) / (radius * radius);
        let spot = lamp / (1.0 + away * away);
        pixel.0 = [0, 1, 2].map(|channel| (f32::from(pixel[channel]) * (ambient[channel] + spot)) as u8);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn daylight_is_relit_in_equal_shares_and_other_light_keeps_its_label() {
        let day = RgbImage::from_fn(64, 36, |_, y| if y < 12 { [150, 190, 240] } else { [70, 120, 40] }.into());
        let mut counts = [0; 3];
        for seed in 0..300 {
            let (mut picture, rng) = (day.clone(), &mut StdRng::seed_from_u64(seed));
            let label = relight(&mut picture, rng);
            counts[label as usize] += 1;
            assert_eq!(picture == day, label == Lighting::Daylight);
            if label == Lighting::Infrared {
                let night = picture.clone();
                assert!(relight(&mut picture, rng) == label && picture == night);
            }
        }
        assert!(counts.iter().all(|count| (75..125).contains(count)), "{counts:?}");
    }
}
