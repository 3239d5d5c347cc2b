use clicd_abi::*;
use clicd_profile::{Answer, Answers};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// From clinfo 3.0.23, on Intel's driver in its simulation mode.
const FORMS: [&str; 3] = [
    include_str!("../samples/plain.txt"),
    include_str!("../samples/raw.txt"),
    include_str!("../samples/json.txt"),
];

const OF_AMDS_TOOL: &str = "Number of platforms:\t\t 2
  Platform Profile:\t\t FULL_PROFILE
  Platform Name:\t\t First
  Platform Profile:\t\t FULL_PROFILE
  Platform Name:\t\t Second

  Platform Name:\t\t First
Number of devices:\t\t 0

  Platform Name:\t\t Second
Number of devices:\t\t 2
  Device Type:\t\t CL_DEVICE_TYPE_GPU
  Vendor ID:\t\t 1002h
    Max work items[0]:\t\t 1024
    Max work items[1]:\t\t 512
    Max work items[2]:\t\t 64
  Max work group size:\t\t 256
  Queue on Host properties:
    Out-of-Order:\t\t No
    Profiling :\t\t Yes
  Name:\t\t one
  Device Type:\t\t CL_DEVICE_TYPE_CPU
  Max work group size:\t\t 8192
  Name:\t\t two
";

fn devices(text: &str) -> Vec<Answers> {
    let platforms = read(text).unwrap().profile.platforms;
    platforms
        .iter()
        .flat_map(|it| &it.devices)
        .map(|it| it.stated())
        .collect()
}

#[test]
fn the_three_forms_give_the_same_device() {
    let [plain, raw, json] = FORMS.map(|it| devices(it).remove(0));
    for (query, answer) in &plain.by_query {
        let is_unordered = matches!(answer, Answer::Versions(_));
        for other in [&raw, &json] {
            match other.get(*query) {
                Some(same) => assert_eq!(same, answer, "{query:#x}"),
                None => assert!(!is_unordered && answer.number() == Some(0), "{query:#x}"),
            }
        }
    }
    assert!(plain.by_query.len() > 95, "{}", plain.by_query.len());
    assert_eq!(plain.number(CL_DEVICE_MAX_WORK_GROUP_SIZE), Some(512));
    assert_eq!(
        plain.text(CL_DEVICE_OPENCL_C_VERSION),
        Some("OpenCL C 1.2 ")
    );
    for form in FORMS {
        assert_eq!(read(form).unwrap().notes, [""; 0]);
    }
}

#[test]
fn amds_tool_lists_the_name_last() {
    let paste = read(OF_AMDS_TOOL).unwrap();
    let [first, second] = &paste.profile.platforms[..] else {
        panic!("{paste:?}");
    };
    assert_eq!(
        (first.devices.len(), second.name.as_deref()),
        (0, Some("Second"))
    );
    let [one, two] = [0, 1].map(|it| second.devices[it].stated());
    assert_eq!(one.text(CL_DEVICE_NAME), Some("one"));
    assert_eq!(one.number(CL_DEVICE_VENDOR_ID), Some(0x1002));
    assert_eq!(one.number(CL_DEVICE_QUEUE_PROPERTIES), Some(2));
    assert_eq!(
        one.sizes(CL_DEVICE_MAX_WORK_ITEM_SIZES),
        Some(&[1024, 512, 64][..])
    );
    assert_eq!(two.number(CL_DEVICE_MAX_WORK_GROUP_SIZE), Some(8192));
}

#[test]
fn the_oldest_clinfo_has_a_line_for_each_axis() {
    let text = "Max work item size[0] 64\nMax work item size[1] 32\nMax work item size[2] 16
        Global memory size 8372871168 ( 7.798GB)\nMax 1D image size 65536 pixels\n";
    let device = &devices(text)[0];
    assert_eq!(
        device.sizes(CL_DEVICE_MAX_WORK_ITEM_SIZES),
        Some(&[64, 32, 16][..])
    );
    assert_eq!(device.number(CL_DEVICE_GLOBAL_MEM_SIZE), Some(8372871168));
    assert_eq!(device.number(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE), Some(65536));
}

#[test]
fn what_surrounds_a_paste_changes_nothing() {
    let changes: [fn(&str) -> String; 7] = [
        |it| it.replace("Max", "\u{1b}[1;31mMax\u{1b}[m\0"),
        |it| format!("Version: 2\nName: me\n```\nme@box:~$ clinfo\n{it}me@box:~$\n```\nName: you"),
        |it| it.replace('\n', "\r\n"),
        |it| it.lines().map(|line| format!("> > {line}\n")).collect(),
        |it| {
            it.lines()
                .map(|line| lines::unquoted(line) + "\n\n")
                .collect()
        },
        |it| it.replace("  ", "\u{a0}\t"),
        |it| {
            it.replace(
                '\n',
                "\nDRM_IOCTL_I915_GEM_APERTURE failed: \"Invalid argument\n",
            )
        },
    ];
    for form in FORMS {
        for (number, change) in changes.iter().enumerate() {
            assert_eq!(read(&change(form)), read(form), "change {number}");
        }
    }
}

/// As a mail program does it, between words, or as a terminal does, anywhere.
fn wrapped(text: &str, width: usize, between_words: bool) -> String {
    let mut lines = String::new();
    for mut rest in text.lines() {
        while rest.len() > width {
            let space = rest[..=width]
                .rfind(' ')
                .filter(|it| between_words && *it > 0);
            let (line, more) = rest.split_at(space.unwrap_or(width));
            lines += &format!("{line}\n");
            rest = if between_words {
                more.trim_start()
            } else {
                more
            };
        }
        lines += &format!("{rest}\n");
    }
    lines
}

#[test]
fn wrapped_lines_keep_the_extensions_and_give_no_wrong_limit() {
    for (number, form) in FORMS.iter().enumerate() {
        let whole = &devices(form)[0];
        for (width, between_words) in [
            (72, true),
            (76, false),
            (80, true),
            (80, false),
            (116, false),
        ] {
            let case = format!("form {number}, {width}, {between_words}");
            let paste = read(&wrapped(form, width, between_words)).unwrap();
            assert_eq!(paste.notes[0], wrapping::NOTE, "{case}");
            let device = paste.profile.platforms[0].devices[0].stated();
            // Within a JSON string, a break within a word looks like a space.
            if between_words || number < 2 {
                assert_eq!(device.extensions(), whole.extensions(), "{case}");
            }
            let limits = device
                .by_query
                .iter()
                .filter(|it| !matches!(it.1, Answer::Text(_)));
            for (query, answer) in limits {
                assert_eq!(Some(answer), whole.get(*query), "{query:#x} in {case}");
            }
        }
    }
}

#[test]
fn a_word_after_the_extensions_is_not_taken_for_their_end() {
    let text = "Max compute units 1\nDevice Extensions cl_a\ncl_b\nThanks\n";
    assert_eq!(
        devices(text)[0].text(CL_DEVICE_EXTENSIONS),
        Some("cl_a cl_b")
    );
}

#[test]
fn a_value_that_cannot_be_read_is_named_and_left_out() {
    for value in [
        "<printDeviceInfo:71: get CL_DEVICE_LOCAL_MEM_SIZE : error -30>",
        "64 KiB",
        "65,536",
        "6.5e4",
        "-1",
        "",
    ] {
        let text = FORMS[0].replace("65536 (64KiB)", value);
        assert!(!devices(&text)[0].has(CL_DEVICE_LOCAL_MEM_SIZE), "{value}");
        assert!(
            read(&text).unwrap().notes[0].contains("CL_DEVICE_LOCAL_MEM_SIZE"),
            "{value}"
        );
    }
}

#[test]
fn a_longer_label_is_not_taken_for_its_beginning() {
    let text = "Local memory size per CU (AMD) 131072\nLocal memory size 65536\n";
    assert_eq!(
        devices(text)[0].number(CL_DEVICE_LOCAL_MEM_SIZE),
        Some(65536)
    );
}

#[test]
fn no_built_in_profile_is_taken_for_a_paste() {
    for (name, text) in clicd_profile::SHIPPED {
        assert_eq!(read(text), Err(Error::NotClinfo), "{name}");
    }
}

#[test]
fn a_text_without_limits_gets_its_own_reason() {
    for (text, error) in [
        ("[[platform]\nname = 1\n", Error::NotClinfo),
        (
            "[[platform]\nCL_DEVICE_MAX_COMPUTE_UNITS = 1\n",
            Error::NotClinfo,
        ),
        ("Number of platforms 0\n", Error::NoDevice),
        ("Platform #0: A\n `-- Device #0: B\n", Error::OnlyNames),
        ("Platform Name A\nDevice Name B\n", Error::OnlyNames),
        (&"Max compute units 1\n".repeat(100), Error::TooMany),
    ] {
        assert_eq!(read(text), Err(error), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_paste_that_is_cut_short_gives_no_wrong_answer(form in 0..3usize, share in 0.3..1.0) {
        let text = FORMS[form];
        let cut = &text[..(text.len() as f64 * share) as usize];
        prop_assume!(read(cut).is_ok());
        let whole = &devices(text)[0];
        for (query, answer) in &devices(cut)[0].by_query {
            prop_assert_eq!(Some(answer), whole.get(*query), "{:#x}", query);
        }
    }

    #[test]
    fn a_damaged_paste_gives_a_profile_that_can_be_kept(
        form in 0..3usize,
        damage in prop::collection::vec((0.0..1.0, "[0-9x\"{}:( \né\u{1b}]{0,24}"), 1..40),
    ) {
        let mut text = FORMS[form].to_owned();
        for (share, noise) in damage {
            let at = (text.len() as f64 * share) as usize;
            if text.is_char_boundary(at) {
                text.insert_str(at, &noise);
            }
        }
        if let Ok(Paste { profile, .. }) = read(&text) {
            prop_assert_eq!(Profile::parse(&profile.to_toml().unwrap()), Ok(profile));
        }
    }
}
