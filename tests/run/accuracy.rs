//! The shipped model on real photographs, and on rendered video.

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use serde_json::Value;
use vision::{Rect, Size};

use crate::support::*;

#[test]
fn the_shipped_model_finds_and_names_enough_animals() {
    let (Some(data), Some(scorer)) = (testkit::shared("data/livestock"), testkit::shared("score.py")) else { return };
    let frames = tempfile::NamedTempFile::new().unwrap();
    let mut detect = Command::new(HERDCAM);
    fs::write(
        &frames,
        succeed(detect.arg("detect").arg(data.join("images/val")).args(["--conf", "0.001", "--json"])).0,
    )
    .unwrap();
    let printed =
        succeed(Command::new("python").arg(scorer).arg(data.join("val.coco.json")).stdin(frames.reopen().unwrap())).0;
    let figures: Value = serde_json::from_str(&printed).unwrap();
    for (name, least) in [("map50", 0.45), ("animal_ap50", 0.66), ("behaviour_accuracy", 0.72)] {
        assert!(figures[name].as_f64() >= Some(least), "{name} in {printed}");
    }
}

/// Each frame's detections, at the default threshold.
fn detections(source: &Path) -> Vec<Vec<Value>> {
    let printed = succeed(Command::new(HERDCAM).arg("detect").arg(source).arg("--json")).0;
    let frames = printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    frames.map(|frame| frame["detections"].as_array().unwrap().clone()).collect()
}

#[test]
fn the_shipped_model_sees_livestock_in_at_most_one_empty_scene_of_ten() {
    let Some(scenes) = testkit::shared("data/empty") else { return };
    let found = detections(&scenes);
    let fooled = found.iter().filter(|scene| !scene.is_empty()).count();
    assert!(found.len() == 58 && 10 * fooled <= found.len(), "{fooled} of {}", found.len());
}

#[test]
fn the_shipped_model_tells_whether_a_barns_front_cows_lie_in_nine_frames_of_ten() {
    let (lying, afoot) = (&["lie"][..], &["eat", "stand", "walk"][..]);
    // Model-labelled boxes. None of these cows leaves its place.
    let clips = [
        ("standing", [(Rect::new(122.0, 104.0, 307.0, 217.0), afoot), (Rect::new(314.0, 80.0, 490.0, 212.0), afoot)]),
        ("mixed", [(Rect::new(153.0, 178.0, 304.0, 290.0), lying), (Rect::new(323.0, 100.0, 510.0, 242.0), afoot)]),
    ];
    for (name, cows) in clips {
        let Some(clip) = testkit::shared(&format!("data/clips/barn-{name}.mp4")) else { return };
        let frames = detections(&clip);
        for (cow, behaviours) in cows {
            let is_on_the_cow = |found: &&Value| {
                let [x0, y0, x1, y1] = serde_json::from_value(found["box"].clone()).unwrap();
                Rect::new(x0, y0, x1, y1).iou(cow) >= 0.5
            };
            let surest = frames.iter().filter_map(|frame| frame.iter().find(is_on_the_cow));
            let right = surest.filter(|found| behaviours.contains(&found["behaviour"].as_str().unwrap())).count();
            assert!(frames.len() == 1080 && right >= 972, "{name}, {cow:?}: {right} of {}", frames.len());
        }
    }
}

/// Ten minutes of a rendered herd as H.264, with a key frame every two seconds.
fn film(node: &Node, seed: u64, animals: usize) {
    let words = "-v error -f rawvideo -pix_fmt rgb24 -s 640x360 -r 4 -i - -pix_fmt yuv420p -preset veryfast -bf 0 -g 8";
    let mut ffmpeg = Command::new("ffmpeg");
    let mut ffmpeg = ffmpeg.args(words.split(' ')).arg(node.path("herd.mp4")).stdin(Stdio::piped()).spawn().unwrap();
    let mut pasture = sim::Pasture::with_animals(seed, Size::new(640, 360), animals);
    for _ in 0..2400 {
        ffmpeg.stdin.as_mut().unwrap().write_all(&pasture.render()).unwrap();
        pasture.advance(Duration::from_millis(250));
    }
    assert!(ffmpeg.wait().unwrap().success());
}

#[test]
#[ignore = "takes minutes"]
fn soak_skipping_frames_of_a_rendered_video_moves_no_share_by_two_points() {
    let moved = [(5000, 4), (5001, 8), (5002, 16)].map(|(seed, animals)| {
        let node = Node::new();
        film(&node, seed, animals);
        let [skipping, every] = ["", "calm_interval = '0s'\nrefresh = '0s'"].map(|keys| {
            node.write("node.toml", format!("source = 'herd.mp4'\n[herd]\n{keys}"));
            let mut run = node.run("--config node.toml --start 2027-01-02T00:00:00Z");
            let summaries = reports(&succeed(&mut run).0, "summary");
            let seconds =
                ["eat", "lie", "stand", "walk"].map(|name| total(&summaries, &format!("/animal_seconds/{name}")));
            seconds.map(|part| 100.0 * part / seconds.iter().sum::<f64>())
        });
        println!("seed {seed}, {animals} animals: {skipping:.1?} against {every:.1?}");
        skipping.iter().zip(every).map(|(ours, theirs)| (ours - theirs).abs()).fold(0.0, f64::max)
    });
    assert!(moved.iter().all(|&points| points < 2.0), "{moved:?}");
}
