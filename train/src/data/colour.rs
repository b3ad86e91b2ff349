//! Random changes of light, and of the ground's colour.

use std::f32::consts::TAU;

use rand::RngExt;

use super::Rng;
use crate::recipe::{Augment, Fraction};

const LUMA: [f32; 3] = [0.299, 0.587, 0.114];
/// Grass is bright to an infrared camera.
const INFRARED: [f32; 3] = [0.1, 1.2, -0.3];

/// Each row makes one channel from red, green, blue and 1.
pub(crate) struct Lighting([[f32; 4]; 3]);

impl Lighting {
    pub fn random(augment: &Augment, rng: &mut Rng) -> Self {
        let mut jitter = |most: Fraction| most.get() as f32 * rng.random_range(-1.0..=1.0);
        let (sin, cos) = (TAU * jitter(augment.hue)).sin_cos();
        let (mut saturation, mut gain) = (1.0 + jitter(augment.saturation), 1.0 + jitter(augment.brightness));
        let mut grey = LUMA;
        if augment.grey.happens(rng) {
            let infrared = rng.random::<f32>().powi(2);
            grey = [0, 1, 2].map(|channel| LUMA[channel] + infrared * (INFRARED[channel] - LUMA[channel]));
            (saturation, gain) = (0.0, gain * rng.random_range(0.4..1.1));
        }
        // Haze draws every level towards a veil, and glare, as a negative haze, drives them apart.
        let glare = if augment.glare.happens(rng) { rng.random_range(-1.2..-0.2) } else { 0.0 };
        let (haze, level) = if augment.fog.happens(rng) {
            (rng.random_range(0.1..0.6), rng.random_range(120.0..230.0))
        } else {
            (glare, gain * rng.random_range(40.0..130.0))
        };
        let veil = haze * level;

        // Hue is a rotation about the grey axis.
        let (even, skew) = ((1.0 - cos) / 3.0, sin / 3f32.sqrt());
        let rotation = [cos + even, even - skew, even + skew];
        Self([0, 1, 2].map(|row| {
            let [r, g, b] = [0, 1, 2].map(|column| {
                (1.0 - haze)
                    * gain
                    * (saturation * rotation[(column + 3 - row) % 3] + (1.0 - saturation) * grey[column])
            });
            [r, g, b, veil + 0.5]
        }))
    }

    pub fn apply(&self, pixel: [u8; 3]) -> [u8; 3] {
        let [r, g, b] = pixel.map(f32::from);
        self.0.map(|row| (row[0] * r + row[1] * g + row[2] * b + row[3]) as u8)
    }
}

/// What grass is turned into. Most photographs of livestock are on grass, and many herds are not.
pub(super) struct Ground {
    colour: [f32; 3],
    /// How much of the grass's texture remains.
    contrast: f32,
}

impl Ground {
    /// Concrete, earth, snow, or the strong colours of flowers and water, which would otherwise pass for coats.
    pub fn random(rng: &mut Rng) -> Self {
        let (tint, levels, contrasts) = match rng.random_range(0..6) {
            0 | 1 => ([1.0, 1.0, 1.02], 40.0..130.0, 0.2..0.7),
            2 | 3 => ([1.15, 0.97, 0.82], 50.0..170.0, 0.4..1.0),
            4 => ([0.97, 1.0, 1.05], 190.0..235.0, 0.2..0.6),
            _ => (vivid(rng), 70.0..220.0, 0.5..1.2),
        };
        let level = rng.random_range(levels);
        Self { colour: tint.map(|share: f32| share * level), contrast: rng.random_range(contrasts) }
    }

    /// Changes what is green, which no coat is.
    pub fn apply(&self, pixel: [u8; 3]) -> [u8; 3] {
        const USUAL_GRASS: f32 = 125.0;
        let [r, g, b] = pixel.map(f32::from);
        let exceeds =
            |other: f32, from: f32, to: f32| (((g - other) / g.max(48.0) - from) / (to - from)).clamp(0.0, 1.0);
        let texture = self.contrast * (g - USUAL_GRASS);
        blend(pixel, self.colour.map(|level| level + texture), exceeds(b, 0.08, 0.2) * exceeds(r, -0.07, 0.0))
    }
}

/// A strong colour, from blue through purple and red to yellow.
fn vivid(rng: &mut Rng) -> [f32; 3] {
    let hue = rng.random_range(0.53..1.15);
    [0.0, 1.0, 2.0].map(|channel| 0.6 + 0.5 * (TAU * (hue - channel / 3.0)).cos())
}

/// Moves a pixel a `share` of the way to another colour.
pub(super) fn blend(pixel: [u8; 3], other: [f32; 3], share: f32) -> [u8; 3] {
    [0, 1, 2].map(|channel| (f32::from(pixel[channel]) * (1.0 - share) + other[channel] * share + 0.5) as u8)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn new_ground_replaces_grass_and_spares_every_coat() {
        for seed in 0..50 {
            let ground = Ground::random(&mut Rng::seed_from_u64(seed));
            let [r, g, b] = ground.apply([90, 140, 50]);
            assert!(g <= r.max(b), "grass became {r}, {g}, {b}");
            for coat in [[18, 18, 20], [245, 245, 240], [130, 75, 45], [205, 185, 150], [128, 128, 128]] {
                assert_eq!(ground.apply(coat), coat);
            }
        }
    }
}
