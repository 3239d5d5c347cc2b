//! One value, in the words of any of the forms.

use clicd_abi::*;
use clicd_profile::Answer;
use clicd_profile::queries::{CL_DEVICE_HALF_FP_CONFIG, OfDevice, OfPlatform, Query, Subject};

/// How clinfo writes an empty answer.
pub const NOTHING: &str = "(n/a)";

/// Each value with its name in the headers, in plain output and in AMD's.
type Names = &'static [(u64, &'static [&'static str])];

#[rustfmt::skip]
fn names_of(query: cl_uint) -> Option<Names> {
    Some(match query {
        CL_DEVICE_TYPE => &[
            (1, &["CL_DEVICE_TYPE_DEFAULT", "Default"]),
            (2, &["CL_DEVICE_TYPE_CPU", "CPU"]),
            (4, &["CL_DEVICE_TYPE_GPU", "GPU"]),
            (8, &["CL_DEVICE_TYPE_ACCELERATOR", "Accelerator", "CL_DEVICE_TYPE_ACCRLERATOR"]),
            (16, &["CL_DEVICE_TYPE_CUSTOM", "Custom"]),
        ],
        CL_DEVICE_HALF_FP_CONFIG | CL_DEVICE_SINGLE_FP_CONFIG | CL_DEVICE_DOUBLE_FP_CONFIG => &[
            (1, &["CL_FP_DENORM", "Denormals", "Denorms"]),
            (2, &["CL_FP_INF_NAN", "Infinity and NANs", "Quiet NaNs"]),
            (4, &["CL_FP_ROUND_TO_NEAREST", "Round to nearest", "Round to nearest even"]),
            (8, &["CL_FP_ROUND_TO_ZERO", "Round to zero"]),
            (16, &["CL_FP_ROUND_TO_INF", "Round to infinity", "Round to +ve and infinity"]),
            (32, &["CL_FP_FMA", "IEEE754-2008 fused multiply-add"]),
            (64, &["CL_FP_SOFT_FLOAT", "Support is emulated in software"]),
            (128, &["CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT", "Correctly-rounded divide and sqrt operations"]),
        ],
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => &[
            (1, &["CL_READ_ONLY_CACHE", "Read-Only", "Read only"]),
            (2, &["CL_READ_WRITE_CACHE", "Read/Write"]),
        ],
        CL_DEVICE_LOCAL_MEM_TYPE => &[
            (1, &["CL_LOCAL", "Local", "Scratchpad"]),
            (2, &["CL_GLOBAL", "Global"]),
        ],
        CL_DEVICE_EXECUTION_CAPABILITIES => &[
            (1, &["CL_EXEC_KERNEL", "Run OpenCL kernels", "Execute OpenCL kernels"]),
            (2, &["CL_EXEC_NATIVE_KERNEL", "Run native kernels", "Execute native function"]),
        ],
        CL_DEVICE_QUEUE_PROPERTIES | CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => &[
            (1, &["CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE", "Out-of-order execution", "Out-of-Order"]),
            (2, &["CL_QUEUE_PROFILING_ENABLE", "Profiling"]),
        ],
        CL_DEVICE_SVM_CAPABILITIES => &[
            (1, &["CL_DEVICE_SVM_COARSE_GRAIN_BUFFER", "Coarse-grained buffer sharing", "Coarse grain buffer"]),
            (2, &["CL_DEVICE_SVM_FINE_GRAIN_BUFFER", "Fine-grained buffer sharing", "Fine grain buffer"]),
            (4, &["CL_DEVICE_SVM_FINE_GRAIN_SYSTEM", "Fine-grained system sharing", "Fine grain system"]),
            (8, &["CL_DEVICE_SVM_ATOMICS", "Atomics"]),
        ],
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES | CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => &[
            (1, &["CL_DEVICE_ATOMIC_ORDER_RELAXED", "relaxed"]),
            (2, &["CL_DEVICE_ATOMIC_ORDER_ACQ_REL", "acquire/release"]),
            (4, &["CL_DEVICE_ATOMIC_ORDER_SEQ_CST", "sequentially-consistent"]),
            (8, &["CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM", "work-item scope"]),
            (16, &["CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP", "work-group scope"]),
            (32, &["CL_DEVICE_ATOMIC_SCOPE_DEVICE", "device scope"]),
            (64, &["CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES", "all-devices scope"]),
        ],
        CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES => &[
            (1, &["CL_DEVICE_QUEUE_SUPPORTED", "supported"]),
            (2, &["CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT", "replaceable default queue"]),
        ],
        CL_DEVICE_PARTITION_PROPERTIES => &[
            (0x1086, &["CL_DEVICE_PARTITION_EQUALLY", "equally"]),
            (0x1087, &["CL_DEVICE_PARTITION_BY_COUNTS", "by counts"]),
            (0x1088, &["CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN", "by affinity domain"]),
            (0x4052, &["CL_DEVICE_PARTITION_BY_NAMES_INTEL", "by names (Intel)"]),
        ],
        CL_DEVICE_PARTITION_AFFINITY_DOMAIN => &[
            (1, &["CL_DEVICE_AFFINITY_DOMAIN_NUMA", "NUMA"]),
            (2, &["CL_DEVICE_AFFINITY_DOMAIN_L4_CACHE", "L4 cache"]),
            (4, &["CL_DEVICE_AFFINITY_DOMAIN_L3_CACHE", "L3 cache"]),
            (8, &["CL_DEVICE_AFFINITY_DOMAIN_L2_CACHE", "L2 cache"]),
            (16, &["CL_DEVICE_AFFINITY_DOMAIN_L1_CACHE", "L1 cache"]),
            (32, &["CL_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE", "next partitionable"]),
        ],
        CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES => &[
            (1, &["CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED_KHR"]),
            (2, &["CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_KHR"]),
        ],
        _ => return None,
    })
}

/// The bit or the constant that a query's answer has under this name.
pub fn named(query: cl_uint, name: &str) -> Option<u64> {
    let is_meant = |names: &[&str]| names.iter().any(|it| it.eq_ignore_ascii_case(name.trim()));
    Some(names_of(query)?.iter().find(|it| is_meant(it.1))?.0)
}

/// Whether it is a word of one of the names that a query's answer may have.
pub fn is_a_word_of(query: cl_uint, word: &str) -> bool {
    let names = names_of(query)
        .unwrap_or_default()
        .iter()
        .flat_map(|it| it.1);
    names.flat_map(|name| name.split(' ')).any(|it| it == word)
}

fn named_list(query: cl_uint, text: &str) -> Option<Vec<u64>> {
    let separators: &[char] = if text.starts_with("CL_") {
        &['|', ' ']
    } else {
        &[',']
    };
    text.split(separators)
        .filter(|it| !["", NOTHING, "None", "CL_NONE"].contains(&it.trim()))
        .map(|it| named(query, it))
        .collect()
}

/// A whole number at the start of a value, such as `65536 (64KiB)`, `0x10de`, `1002h` or `83ns`.
pub fn number(text: &str) -> Option<u64> {
    let mut words = text.split([' ', ',']);
    let word = words.next()?;
    let number = match word.strip_prefix("0x").or(word.strip_suffix('h')) {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => {
            let without_unit = ["MHz", "Mhz", "ns"]
                .iter()
                .find_map(|it| word.strip_suffix(it));
            without_unit.unwrap_or(word).parse()
        }
    };
    // Somebody has retyped `65,536` or `64 KiB`, and the first word alone would be wrong.
    let is_retyped = |next: &str| {
        next.starts_with(|c: char| c.is_ascii_digit()) || next.to_uppercase().ends_with('B')
    };
    let next = words.next().filter(|it| !it.starts_with('('));
    number
        .ok()
        .filter(|it| i64::try_from(*it).is_ok() && !next.is_some_and(is_retyped))
}

/// Such as `16384x16384 pixels`, `1 / 1 (n/a)` or `256 256 256`.
pub fn numbers(text: &str) -> Option<Vec<u64>> {
    let end = text.find(|c: char| !c.is_ascii_digit() && !" x/".contains(c));
    let words = text[..end.unwrap_or(text.len())].split([' ', 'x', '/']);
    words.filter(|it| !it.is_empty()).map(number).collect()
}

pub fn truth(text: &str) -> Option<bool> {
    match text.split(' ').next()? {
        "Yes" | "CL_TRUE" | "true" | "1" => Some(true),
        "No" | "CL_FALSE" | "false" | "0" => Some(false),
        _ => None,
    }
}

/// Such as `OpenCL C 0x402000 (1.2.0)`, or several of `OpenCL C:0x402000`.
pub fn versions(text: &str) -> Option<Vec<(String, u32)>> {
    let (mut entries, mut name) = (Vec::new(), Vec::new());
    for word in text.split([' ', ':']) {
        if word.starts_with("0x") || word == "0" {
            entries.push(name_version(&name.join(" "), number(word)?)?);
            name.clear();
        } else if !word.is_empty() && !word.starts_with('(') {
            name.push(word);
        }
    }
    name.is_empty().then_some(entries)
}

pub fn name_version(name: &str, version: u64) -> Option<(String, u32)> {
    let fits = (1..64).contains(&name.len());
    fits.then_some((name.into(), version.try_into().ok()?))
}

/// clinfo puts the error of a query in place of its value.
fn has_failed(text: &str) -> bool {
    text.starts_with('<') && (text.contains("error") || text.contains("mismatch"))
}

pub fn query_numbered(number: cl_uint) -> Option<&'static Query> {
    OfDevice::numbered(number).or(OfPlatform::numbered(number))
}

/// By the name that `--raw` and `--json` give it. Those that identify one card are left out.
pub fn query_named(name: &str) -> Option<&'static Query> {
    let name = name.replace("QUEUE_ON_HOST", "QUEUE");
    let is_meant = |it: &&Query| it.name == name || name.strip_suffix("_KHR") == Some(it.name);
    let query = OfDevice::QUERIES
        .iter()
        .chain(OfPlatform::QUERIES)
        .find(is_meant)?;
    let identifies = matches!(query.usual, Answer::Bytes(_)) || name.contains("_PCI_");
    (!identifies).then_some(query)
}

/// `None` unless the value is whole and of the query's type.
pub fn answer(query: cl_uint, text: &str) -> Option<Answer> {
    (!has_failed(text)).then_some(())?;
    let has_names = names_of(query).is_some();
    Some(match &query_numbered(query)?.usual {
        Answer::Text(_) if text == NOTHING => Answer::Text("".into()),
        // The source of a mail marks a line that goes on with `=`.
        Answer::Text(_) if query == CL_DEVICE_EXTENSIONS && text.ends_with('=') => return None,
        // The specification has a space after the version, and a paste has often lost it.
        Answer::Text(_) if ends_with_its_version(text) => Answer::Text(format!("{text} ").into()),
        Answer::Text(_) => Answer::Text(text.to_owned().into()),
        Answer::Bool(_) => Answer::Bool(truth(text)?),
        Answer::Sizes(_) if has_names => {
            let mut list = named_list(query, text)?;
            list.resize(list.len().max(1), 0);
            Answer::Sizes(list.into())
        }
        Answer::Sizes(_) => Answer::Sizes(numbers(text).filter(|it| !it.is_empty())?.into()),
        Answer::Versions(_) => Answer::Versions(versions(text)?),
        _ => {
            let bits = || Some(named_list(query, text)?.iter().fold(0, |all, it| all | it));
            from_number(query, number(text).or_else(|| has_names.then(bits)?)?)?
        }
    })
}

pub fn from_number(query: cl_uint, number: u64) -> Option<Answer> {
    let answer = query_numbered(query)?.usual.with_number(number);
    (answer.number() == Some(number)).then_some(answer)
}

fn ends_with_its_version(text: &str) -> bool {
    let version = text
        .strip_prefix("OpenCL C ")
        .or(text.strip_prefix("OpenCL "));
    version.is_some_and(|it| !it.contains(' '))
}

pub fn takes_a_number(query: cl_uint) -> bool {
    let usual = query_numbered(query).map(|it| &it.usual);
    matches!(
        usual,
        Some(Answer::Uint(_) | Answer::Ulong(_) | Answer::Size(_))
    ) && names_of(query).is_none()
}
