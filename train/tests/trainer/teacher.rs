//! Distillation: the teacher's network, the place of its features in a sample, and a run that learns from them.

use std::{fs, path::Path, process::Command};

use herdcam_train::{
    checkpoint::Checkpoint,
    data::{Dataset, Loader},
    fit::{BEST, Hardware, Run},
    net::{Mimic, Network},
    recipe::Recipe,
    teacher::{CHANNELS, Dino},
    transfer::start_from,
};
use image::{Rgb, RgbImage};
use serde_json::Value;
use tch::{Device, Kind, Tensor};

use crate::support::{dataset, seeded, small_recipe, succeed, trainer, white_on_black};

#[test]
fn the_teacher_agrees_with_transformers_and_a_run_with_it_resumes() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    succeed(Command::new("python").arg(testkit::root().join("train/oracle/dino.py")).arg(folder.path()));
    assert_agrees(&at("model.safetensors"), &at("answer.safetensors"));

    dataset(&at("data"), 4);
    fs::write(at("plain.toml"), small_recipe(1)).unwrap();
    fs::write(at("taught.toml"), small_recipe(2) + "distil = 1").unwrap();
    let train = |words: &str| {
        let mut command = trainer();
        command.current_dir(&folder).args(["train", "--data", "data"]).args(words.split(' '));
        command
    };
    for words in ["--out whole", "--out broken --minutes 0", "--out broken"] {
        succeed(&mut train(&format!("taught.toml --teacher model.safetensors {words}")));
    }
    assert_eq!(fs::read_dir(at("model.features")).unwrap().count(), 4);

    let [whole, broken, best] = ["whole/last", "broken/last", "whole/best"]
        .map(|name| Checkpoint::read(&at(&format!("{name}.safetensors"))).unwrap().tensors);
    assert!(whole.iter().all(|(name, tensor)| tensor.equal(&broken[name])));
    assert!(whole.contains_key("model.mimic.weight") && best.contains_key("model.mimic.weight"));

    for (words, cause) in [
        ("taught.toml", "needs --teacher"),
        ("plain.toml --teacher model.safetensors", "no [[stage]] of the recipe has `distil`"),
        ("taught.toml --teacher whole/best.safetensors", "it is not DINOv2-small"),
        ("taught.toml --teacher plain.toml", "not a whole safetensors file"),
    ] {
        let output = train(words).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && message.contains(cause), "{words}: {message}");
    }
}

fn assert_agrees(weights: &Path, answer: &Path) {
    let answer: std::collections::HashMap<_, _> = Tensor::read_safetensors(answer).unwrap().into_iter().collect();
    // The stored features are rounded to an eighth.
    for (kind, tolerance) in [(Kind::Float, 1e-3), (Kind::BFloat16, 0.125)] {
        let dino = Dino::read(weights, Hardware { device: Device::Cpu, kind }).unwrap();
        let ours = dino.features(&answer["picture"]).unwrap();
        assert_eq!(ours.size(), [3, 5, CHANNELS as i64]);
        let error = (ours - &answer["features"]).abs().max().double_value(&[]);
        assert!(error < tolerance, "{error} in {kind:?}");
    }
}

/// Pictures whose red and green say where each pixel is, as the teacher's even and odd channels do.
fn ramps(folder: &Path, count: usize, recipe: &str) -> (Dataset, Recipe) {
    let at = |name: &str| folder.join(name);
    white_on_black(folder, &vec![(240, 120); count]);
    let cells = (0..30i8).flat_map(|row| (0..60i8).map(move |column| [2 * column + 1, 4 * row + 2]));
    let map = Tensor::from_slice(Vec::from_iter(cells).as_flattened()).view([30, 60, 2]);
    Tensor::write_safetensors(&[("features", map.repeat([1, 1, CHANNELS as i64 / 2]))], at("map.safetensors")).unwrap();
    let mut data = Dataset::read(folder).unwrap();
    for example in &mut data.train {
        RgbImage::from_fn(240, 120, |x, y| Rgb([x as u8, 2 * y as u8, 0])).save(&example.path).unwrap();
        example.features = Some(at("map.safetensors"));
    }
    let plain_colours = "[augment]\nhue = 0\nsaturation = 0\nbrightness = 0\nslant = 0.5\nscenery = 0.2";
    fs::write(at("recipe.toml"), format!("{recipe}distil = 1\n{plain_colours}")).unwrap();
    (data, Recipe::read(&at("recipe.toml")).unwrap())
}

#[test]
fn a_run_learns_what_an_easy_teacher_sees_and_hands_it_on() {
    let folder = tempfile::tempdir().unwrap();
    let (data, recipe) = ramps(folder.path(), 24, &small_recipe(4).replace("every = 2", "every = 4"));
    let hardware = Hardware { device: Device::Cpu, kind: Kind::Float };
    assert!(seeded(|| Run::open(&recipe, &data, folder.path(), None, hardware)).unwrap().train(None).unwrap());
    let history = fs::read_to_string(folder.path().join("history.jsonl")).unwrap();
    let last: Value = serde_json::from_str(history.lines().last().unwrap()).unwrap();
    // Knowing nothing leaves 1.
    assert!(last["loss"]["teacher"].as_f64().unwrap() < 0.7, "{history}");

    let (network, mimic) =
        (seeded(|| Network::new(recipe.network, data.classes, Device::Cpu)), Mimic::new(Device::Cpu));
    start_from(&network, Some(&mimic), &folder.path().join(BEST)).unwrap();
    assert!(mimic.params.named().all(|(_, tensor)| bool::try_from(tensor.any()).unwrap()), "the mimic is still zero");
}

#[test]
fn features_stay_on_their_pixels_through_mosaic_zoom_slant_and_mirroring() {
    let folder = tempfile::tempdir().unwrap();
    let (data, recipe) = ramps(folder.path(), 1, &small_recipe(1));
    let (loader, mut errors) = (Loader::new(&data, &recipe), Vec::new());
    for batch in (0..40).flat_map(|epoch| loader.epoch(epoch, recipe.stages[0], 0)).map(Result::unwrap) {
        for (&cell, feature) in batch.lesson.cells.iter().zip(&batch.lesson.features) {
            let (row, column) = (cell as usize / 6 * 16 + 8, cell as usize % 6 * 16 + 8);
            let pixel = &batch.pixels[(row * 96 + column) * 3..][..3];
            // Blue is the padding, in the half pixel by which a cell's centre may miss the picture's edge.
            if pixel[2] == 0 {
                errors.extend([0, 1].map(|channel| (16.0 * feature[channel] - f32::from(pixel[channel])).abs()));
            }
        }
    }
    let worst = errors.iter().copied().fold(0.0, f32::max);
    assert!(errors.len() > 5000 && worst < 8.0, "of {} levels, one is off by {worst}", errors.len());
}
