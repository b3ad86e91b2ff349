//! Augmented samples keep their boxes on their animals.

use std::fs;

use herdcam_train::{
    data::{Batch, Dataset, Label, Loader},
    recipe::Recipe,
};
use image::{Rgb, RgbImage};

use crate::support::{small_recipe, white_on_black};

#[test]
fn boxes_follow_their_animals_through_mosaic_zoom_and_mirroring() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    white_on_black(folder.path(), &[(377, 157), (90, 400), (64, 64), (1200, 800), (2000, 40)]);
    fs::write(at("recipe.toml"), small_recipe(1) + "[augment]\nbrightness = 0\n").unwrap();
    let (data, recipe) = (Dataset::read(folder.path()).unwrap(), Recipe::read(&at("recipe.toml")).unwrap());

    let (loader, stage, mut checked) = (Loader::new(&data, &recipe), recipe.stages[0], 0);
    for batch in (0..50).flat_map(|epoch| loader.epoch(epoch, stage, 0)) {
        let batch = batch.unwrap();
        for (pixels, labels) in batch.pixels.chunks(96 * 64 * 3).zip(&batch.labels) {
            for rect in labels.iter().map(|label| label.rect) {
                assert_eq!(rect, rect.intersection(stage.size.0.rect()));
                for row in rect.y0 as usize + 2..(rect.y1 as usize).saturating_sub(2) {
                    for column in rect.x0 as usize + 2..(rect.x1 as usize).saturating_sub(2) {
                        assert!(
                            pixels[(row * 96 + column) * 3] > 200,
                            "{column},{row} in {rect:?} is not on the animal"
                        );
                        checked += 1;
                    }
                }
            }
        }
    }
    assert!(checked > 100_000, "only {checked} pixels lay in boxes");
}

/// Gives each of 200 samples of a white animal on black, as its labels and the places of its bright pixels.
fn samples(augment: &str) -> Vec<(Vec<Label>, Vec<[f32; 2]>)> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("recipe.toml");
    white_on_black(folder.path(), &[(377, 257), (400, 300)]);
    fs::write(&file, small_recipe(1).replace("mosaic = 0.5", "mosaic = 0") + "[augment]\nbrightness = 0\n" + augment)
        .unwrap();
    let (data, recipe) = (Dataset::read(folder.path()).unwrap(), Recipe::read(&file).unwrap());
    let loader = Loader::new(&data, &recipe);
    let batches = (0..50).flat_map(|epoch| loader.epoch(epoch, recipe.stages[0], 0)).map(Result::unwrap);
    let bright = |pixels: &[u8]| {
        let places = (0..64u8).flat_map(|y| (0..96u8).map(move |x| [x, y].map(|at| f32::from(at) + 0.5)));
        places.zip(pixels.chunks(3)).filter(|(_, pixel)| pixel[0] > 200).map(|(place, _)| place).collect()
    };
    let unpack =
        |batch: Batch| Vec::from_iter(batch.labels.into_iter().zip(batch.pixels.chunks(96 * 64 * 3).map(bright)));
    batches.flat_map(unpack).collect()
}

#[test]
fn a_slanted_animal_stays_in_its_box() {
    let (mut inside, mut all, mut room) = (0, 0, 0.0);
    for (labels, animal) in samples("slant = 1") {
        let Some(Label { rect, .. }) = labels.first() else { continue };
        let holds = |[x, y]: &&[f32; 2]| (rect.x0..rect.x1).contains(x) && (rect.y0..rect.y1).contains(y);
        (inside, all, room) = (inside + animal.iter().filter(holds).count(), all + animal.len(), room + rect.area());
    }
    let [held, filled] = [all as f32, room].map(|whole| inside as f32 / whole);
    assert!(held > 0.96 && (0.8..0.95).contains(&filled), "boxes hold {held} of the animals, which fill {filled}");
}

#[test]
fn a_close_up_of_scenery_shows_no_animal() {
    let bare: Vec<_> = samples("scenery = 1").into_iter().filter(|(labels, _)| labels.is_empty()).collect();
    // Rounding to whole pixels may let in one row of an animal's edge.
    let showing = bare.iter().filter(|(_, animal)| animal.len() > 96).count();
    assert!(bare.len() > 80 && showing < bare.len() / 10, "{showing} of {} show an animal", bare.len());
}

#[test]
fn cuts_seek_out_a_lookalike_and_give_it_no_label() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    white_on_black(folder.path(), &[(400, 300); 10]);
    let red_corner = |x, y| Rgb([if x < 40 && y < 30 { 255u8 } else { 0 }, 0, 0]);
    RgbImage::from_fn(400, 300, red_corner).save(at("black-train/rock.png")).unwrap();
    fs::write(at("black-train/rock.txt"), "0 0.05 0.05 0.1 0.1").unwrap();
    for label in (0..10).flat_map(|index| ["train", "val"].map(|split| at(&format!("black-{split}/{index}.txt")))) {
        fs::write(&label, fs::read_to_string(&label).unwrap().replacen('0', "1", 1)).unwrap();
    }
    fs::write(at("data.yaml"), "train: black-train\nval: black-val\nnames: [Lookalike, animal]").unwrap();
    let data = Dataset::read(folder.path()).unwrap();
    assert_eq!(data.classes, ["animal"]);
    assert!(data.train.iter().flat_map(|example| &example.labels).map(|label| label.class).eq([0; 10]));

    // However many are asked for, one lookalike gets ten times a picture's share at most: ten in eleven.
    for (setting, expected) in [("lookalikes = 0", 0..20), ("", 20..70), ("lookalikes = 1", 310..345)] {
        let plain = small_recipe(1).replace("mosaic = 0.5", "mosaic = 0") + "[augment]\nsaturation = 0\n";
        fs::write(at("recipe.toml"), plain + setting).unwrap();
        let recipe = Recipe::read(&at("recipe.toml")).unwrap();
        let (loader, mut met) = (Loader::new(&data, &recipe), 0);
        for batch in (0..30).flat_map(|epoch| loader.epoch(epoch, recipe.stages[0], 0)).map(Result::unwrap) {
            for (pixels, labels) in batch.pixels.chunks(96 * 64 * 3).zip(&batch.labels) {
                if pixels.chunks(3).any(|pixel| pixel[0] > 100 && pixel[1] < 50) {
                    assert_eq!(labels, &[]);
                    met += 1;
                }
            }
        }
        assert!(expected.contains(&met), "{met} of 360 samples show it with {setting:?}");
    }
}
