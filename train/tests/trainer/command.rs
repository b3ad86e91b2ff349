//! `herdcam-train` as users run it.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

use herdcam_train::{checkpoint::Checkpoint, recipe::Recipe};
use serde_json::Value;

use crate::support::{CLASSES, dataset, small_recipe, succeed, trainer, white_on_black};

fn train(folder: &Path, run: &str) -> Command {
    let mut command = trainer();
    command.current_dir(folder).args(["train", "recipe.toml", "--data", "data", "--out", run]);
    command
}

fn project(recipe: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    dataset(&folder.path().join("data"), 8);
    fs::write(folder.path().join("recipe.toml"), recipe).unwrap();
    folder
}

fn history(run: &Path) -> Vec<Value> {
    fs::read_to_string(run.join("history.jsonl"))
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn a_killed_run_resumes_to_the_very_same_weights() {
    let folder = project(&format!("light_encoder = true\n{}", small_recipe(4)));
    let folder = folder.path();
    succeed(&mut train(folder, "whole"));

    // Stopped at each of pre-training's two steps and in the middle of an epoch, then killed around the end of another.
    for trains_the_detector in [false, false, true] {
        succeed(train(folder, "broken").args(["--minutes", "0"]));
        assert_eq!(folder.join("broken/last.safetensors").exists(), trains_the_detector);
    }
    let mut child = train(folder, "broken").stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().contains(r#""epoch":2"#)));
    child.kill().unwrap();
    child.wait().unwrap();
    succeed(&mut train(folder, "broken"));

    let [whole, broken] =
        ["whole", "broken"].map(|run| Checkpoint::read(&folder.join(run).join("last.safetensors")).unwrap());
    assert_eq!(broken.header.progress.step, 8);
    for (name, tensor) in &whole.tensors {
        assert!(tensor.equal(&broken.tensors[name]), "{name} differs");
    }
}

#[test]
fn a_batch_shared_by_two_threads_resumes_to_the_very_same_weights() {
    let folder = project(&small_recipe(3).replace("batch = 4", "batch = 16"));
    let folder = folder.path();
    // Each epoch ends on a batch that has only one of its two parts.
    dataset(&folder.join("data"), 40);
    for words in ["--out whole", "--out broken --minutes 0", "--out broken"] {
        let mut command = Command::new(trainer().get_program());
        command.current_dir(folder).args("train recipe.toml --data data --device cpu --threads 2".split(' '));
        succeed(command.args(words.split(' ')));
    }

    let [whole, broken] =
        ["whole", "broken"].map(|run| Checkpoint::read(&folder.join(run).join("last.safetensors")).unwrap());
    assert_eq!(broken.header.progress.step, 9);
    assert!(whole.tensors.iter().all(|(name, tensor)| tensor.equal(&broken.tensors[name])));
}

#[test]
fn the_detector_starts_from_the_light_encoders_layers() {
    // With a rate of 0, only a copy can make two sets of random weights equal.
    let folder = project(&format!("light_encoder = true\n{}", small_recipe(1).replace("0.003", "0")));
    succeed(&mut train(folder.path(), "run"));
    let [encoder, detector] = ["light-encoder", "last"]
        .map(|name| Checkpoint::read(&folder.path().join(format!("run/{name}.safetensors"))).unwrap().tensors);
    for name in ["model.0.blades.across", "model.2.m.0.cv2.experts", "model.3.conv.weight"] {
        assert!(encoder[name].equal(&detector[name]), "{name}");
    }
}

#[test]
fn frozen_layers_keep_their_weights_and_the_next_one_learns() {
    let folder = project(&format!("freeze = 4\n{}", small_recipe(1)));
    let refusal = train(folder.path(), "run").output().unwrap().stderr;
    assert!(String::from_utf8(refusal).unwrap().contains("would keep random weights"));

    let shipped = testkit::root().join("models/dpap-yolov11n.safetensors");
    succeed(train(folder.path(), "run").arg("--from").arg(&shipped));
    let [before, after] =
        [shipped, folder.path().join("run/best.safetensors")].map(|file| Checkpoint::read(&file).unwrap().tensors);
    let names = ["model.0.blades.across", "model.3.conv.weight", "model.4.cv1.conv.weight"];
    assert_eq!(names.map(|name| before[name].equal(&after[name])), [true, true, false]);

    let other_stem = format!("freeze = 4\n{}", small_recipe(1).replace("pinwheel_conv = true", ""));
    fs::write(folder.path().join("recipe.toml"), other_stem).unwrap();
    let refusal = train(folder.path(), "other").args(["--from", "run/best.safetensors"]).output().unwrap().stderr;
    assert!(String::from_utf8(refusal).unwrap().contains("it lacks model.0.conv.weight, which `freeze` would keep"));
}

#[test]
fn every_optimiser_learns_an_easy_task() {
    for (method, rate, decay) in [("muon", "0.005", "0.1"), ("adamw", "0.003", "0.1"), ("sgd", "0.02", "0.0005")] {
        let recipe =
            small_recipe(8).replace("muon", method).replace("0.003", rate).replace("0.1\n", &format!("{decay}\n"));
        let folder = project(&recipe.replace("mosaic = 0.5", "mosaic = 0").replace("every = 2", "every = 8"));
        white_on_black(&folder.path().join("data"), &[(160, 96); 12]);
        succeed(&mut train(folder.path(), "run"));
        let loss = |line: &Value| line["loss"].as_object().unwrap().values().flat_map(Value::as_f64).sum();
        let losses: Vec<f64> = history(&folder.path().join("run")).iter().map(loss).collect();
        assert!(losses[7] < 0.8 * losses[0], "{method}: {losses:?}");
    }
}

#[test]
fn a_run_that_stops_improving_stops_early_and_does_not_resume_on_other_labels() {
    let recipe = small_recipe(40).replace("validate_every = 2", "patience = 2").replace("0.003", "0");
    let folder = project(&recipe);
    succeed(&mut train(folder.path(), "run"));
    let best = Checkpoint::read(&folder.path().join("run/best.safetensors")).unwrap().header.progress.epoch;
    assert_eq!(history(&folder.path().join("run")).len(), best + 2);

    fs::write(folder.path().join("data/labels/train/3.txt"), "0 0.5 0.5 0.1 0.1").unwrap();
    let again = train(folder.path(), "run").output().unwrap();
    assert!(!again.status.success() && String::from_utf8_lossy(&again.stderr).contains("other pictures or labels"));
}

#[test]
fn bad_input_gets_one_line_that_names_it() {
    let recipe = small_recipe(1);
    let cases = [
        ("recipe.toml", recipe.replace("focal", "focul"), "recipe.toml: line 10: unknown field `focul`"),
        ("recipe.toml", recipe.replace("96x64", "100x64"), "line 20: the sides of 100x64 must be multiples of 32"),
        ("recipe.toml", recipe.replace("mosaic = 0.5", "mosaic = 5"), "line 22: 5 is not between 0 and 1"),
        ("recipe.toml", recipe.replace("160x96", "2048x2048").replace("k]", "k]\nbackbone = 'dcac3k2'"), "at most"),
        ("recipe.toml", String::new(), "missing field `name`"),
        ("data/data.yaml", "train: nowhere\nval: images/val\nnames: [a]".into(), "nowhere"),
        ("data/data.yaml", format!("train: images/val\nval: images/val\nnames: {CLASSES:?}"), "both trained on"),
        ("data/labels/train/3.txt", "\n9 0.5 0.5 0.1 0.1".into(), "3.txt: line 2: class 9 is not one of 0 to 4"),
        ("data/images/train/3.png", "not a picture".into(), "3.png"),
        ("run/last.safetensors", "cut short".into(), "last.safetensors: not a whole safetensors file"),
    ];
    for (file, contents, message) in cases {
        let folder = project(&recipe);
        fs::create_dir(folder.path().join("run")).unwrap();
        fs::write(folder.path().join(file), contents).unwrap();
        let output = train(folder.path(), "run").env("HERDCAM_LOG", "warn").output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), error.lines().count()), (Some(1), 1), "{error}");
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn the_shipped_recipes_are_valid_and_the_papers_is_the_papers() {
    let recipes = testkit::root().join("models/recipes");
    for entry in fs::read_dir(&recipes).unwrap() {
        Recipe::read(&entry.unwrap().path()).unwrap();
    }
    for (paper, length) in [("paper.toml", 300), ("sheep-paper.toml", 150)] {
        let epochs = Recipe::read(&recipes.join(paper)).unwrap().epochs();
        assert_eq!(epochs.len(), length);
        assert!(epochs.iter().all(|stage| stage.batch.get() == 32 && stage.size.0.to_string() == "640x640"));
    }
}
