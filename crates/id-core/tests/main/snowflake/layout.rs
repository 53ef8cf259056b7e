//! Bit layouts, which need no store.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use id_core::ErrorKind::{Exhausted, InvalidInput};
use id_core::Field::{Datacenter, Sequence, Timestamp, Worker};
use id_core::Layout;

use crate::support::{Seed, assert_fails, ms, secs, seeds, start_time};

fn unix_ms(count: u64) -> SystemTime {
    UNIX_EPOCH + ms(count)
}

#[test]
fn presets_have_their_published_shape() {
    // The last column is the ID of tick 1, worker 2, sequence 3.
    for (name, epoch_ms, tick_ms, tick_bits, id) in [
        ("twitter", 1_288_834_974_657, 1, 41, 1 << 22 | 2 << 12 | 3),
        ("discord", 1_420_070_400_000, 1, 41, 1 << 22 | 2 << 12 | 3),
        ("instagram", 1_314_220_021_721, 1, 40, 1 << 23 | 2 << 10 | 3),
        (
            "sonyflake",
            1_409_529_600_000,
            10,
            39,
            1 << 24 | 3 << 16 | 2,
        ),
        ("js-safe", 1_735_689_600_000, 1, 41, 1 << 12 | 2 << 7 | 3),
    ] {
        let layout: Layout = name.parse().unwrap();
        assert_eq!(layout.to_string(), name);
        assert_eq!(layout.epoch(), unix_ms(epoch_ms));
        assert_eq!(layout.tick(), ms(tick_ms));
        assert_eq!(layout.ends_at(), unix_ms(epoch_ms + (tick_ms << tick_bits)));
        let composed = layout.compose(unix_ms(epoch_ms + tick_ms), 0, 2, 3);
        assert_eq!(composed.unwrap(), id, "{name}");

        let highest = layout.max_id_at(layout.ends_at() - ms(1)).unwrap();
        let limit = if name == "js-safe" { 53 } else { 63 };
        assert_eq!(highest as u64, (1 << limit) - 1, "{name}");
    }
    assert_eq!(Layout::default(), Layout::TWITTER);
}

#[test]
fn discords_published_id_decodes() {
    let parts = Layout::DISCORD.decode(175_928_847_299_117_063).unwrap();
    // 2016-04-30T11:18:25.796Z
    assert_eq!(parts.timestamp, unix_ms(1_462_015_105_796));
    assert_eq!((parts.datacenter, parts.worker, parts.sequence), (1, 0, 7));
}

#[test]
fn any_custom_layout_round_trips_its_ids_and_its_text() {
    for seed in seeds() {
        let _seed = Seed::plant(seed);
        let mut fields = [Datacenter, Worker, Sequence].map(|it| (it, fastrand::u8(..=20)));
        let [datacenter, worker, sequence] = fields.map(|(_, bits)| fastrand::u32(..1 << bits));
        let low_bits: u8 = fields.iter().map(|&(_, bits)| bits).sum();
        fastrand::shuffle(&mut fields);
        let timestamp = (Timestamp, fastrand::u8(2..=(64 - low_bits).min(63)));
        let (epoch, tick) = (unix_ms(fastrand::u64(..1 << 42)), fastrand::u64(1..=1000));
        let all = [&[timestamp], &fields[..]].concat();
        let layout = Layout::custom(epoch, ms(tick), &all).unwrap();
        assert_eq!(layout.to_string().parse::<Layout>().unwrap(), layout);
        assert!(all.iter().all(|&(field, bits)| layout.width(field) == bits));

        let life = layout.ends_at().duration_since(epoch).unwrap();
        let age_ms = fastrand::u64(..life.as_millis() as u64);
        let (at, tick_start) = (epoch + ms(age_ms), epoch + ms(age_ms - age_ms % tick));
        let id = layout.compose(at, datacenter, worker, sequence).unwrap();
        let parts = layout.decode(id).unwrap();
        assert_eq!(
            (parts.timestamp, parts.datacenter, parts.worker),
            (tick_start, datacenter, worker)
        );
        assert_eq!(parts.sequence, sequence);
        let (min, max) = (layout.min_id_at(at).unwrap(), layout.max_id_at(at).unwrap());
        assert!(0 <= min && min <= id && id <= max, "{layout}");
        assert_eq!(max - min, (1 << low_bits) - 1);
    }
}

#[test]
fn what_does_not_fit_is_refused_and_never_masked() {
    let (layout, now) = (Layout::JS_SAFE, start_time());
    for (result, why) in [
        (layout.compose(now, 1, 0, 0), "datacenter 1"),
        (layout.compose(now, 0, 32, 0), "worker 32"),
        (layout.compose(now, 0, 0, 128), "sequence 128"),
        (layout.min_id_at(layout.epoch() - ms(1)), "epoch"),
        (layout.max_id_at(UNIX_EPOCH - secs(1)), "epoch"),
    ] {
        assert_fails(result, InvalidInput, &[why]);
    }
    assert_fails(layout.min_id_at(layout.ends_at()), Exhausted, &["js-safe"]);
    for id in [-1, i64::MIN, 1 << 53] {
        assert_fails(layout.decode(id), InvalidInput, &["not an ID"]);
    }
}

#[test]
fn a_bad_custom_layout_is_refused() {
    let (epoch, plain) = (start_time(), [(Timestamp, 41)]);
    for (fields, why) in [
        (&[][..], "begin with a timestamp"),
        (&[(Worker, 5), (Timestamp, 41)], "begin with a timestamp"),
        (&[(Timestamp, 64)], "2 to 63 bits"),
        (&[(Timestamp, 41), (Worker, 2), (Worker, 2)], "twice"),
        (&[(Timestamp, 20), (Worker, 32)], "31 bits of worker"),
        (&[(Timestamp, 41), (Worker, 12), (Sequence, 12)], "not 65"),
    ] {
        assert_fails(Layout::custom(epoch, ms(1), fields), InvalidInput, &[why]);
    }
    for tick in [ms(0), ms(3) / 2, ms(1001), Duration::MAX] {
        assert_fails(Layout::custom(epoch, tick, &plain), InvalidInput, &["tick"]);
    }
    for epoch in [UNIX_EPOCH - ms(1), epoch + ms(1) / 2, unix_ms(1 << 48)] {
        let result = Layout::custom(epoch, ms(1), &plain);
        assert_fails(result, InvalidInput, &["epoch"]);
    }
}

#[test]
fn the_text_form_is_lenient_about_case_and_spaces_only() {
    let spelled = "Timestamp:41, datacenter:5, worker:5, sequence: 12, epoch_ms:1288834974657";
    for (text, layout) in [(" JS_SAFE ", Layout::JS_SAFE), (spelled, Layout::TWITTER)] {
        assert_eq!(text.parse::<Layout>().unwrap(), layout);
    }
    for (text, why) in [
        ("", "twitter, discord, instagram, sonyflake, js-safe"),
        ("timestamp:41", "epoch_ms"),
        ("timestamp:41,node:3,epoch_ms:0", "worker"),
        ("timestamp:300,epoch_ms:0", "timestamp:300"),
        ("timestamp:-1,epoch_ms:0", "timestamp:-1"),
        ("timestamp:41,epoch_ms:18446744073709551615", "epoch"),
        (
            "timestamp:41,epoch_ms:0,tick_ms:18446744073709551615",
            "tick",
        ),
    ] {
        assert_fails(text.parse::<Layout>(), InvalidInput, &[why]);
    }
}
