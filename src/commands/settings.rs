//! Turns the tables of settings into flags, and back.

use anyhow::{Result, anyhow};
use clap::{
    Arg, ArgAction, ArgMatches, Command, ValueHint,
    builder::{PossibleValue, ValueParser},
    error::{ContextKind, ErrorKind},
};
use ipfb::{
    Settings,
    cases::SignalSettings,
    settings::{Field, Purpose, Table},
};

fn flag<T: Table>(field: &Field<T>) -> Arg {
    let arg = Arg::new(field.key).long(field.flag()).help(field.help).help_heading(field.section);
    let words = field.words.iter().map(|&(word, help)| PossibleValue::new(word).help(help));
    match field.value_name {
        value @ ("true" | "false") => arg.action(ArgAction::Set).num_args(0).default_missing_value(value),
        name if !field.words.is_empty() => arg.value_name(name).value_parser(Vec::from_iter(words)),
        "FILE" => {
            arg.value_name("FILE").value_parser(ValueParser::os_string()).value_hint(ValueHint::FilePath)
        }
        name => arg.value_name(name).allow_negative_numbers(true),
    }
}

/// Gives a command the settings that can have an effect on it.
pub fn add_flags(command: Command) -> Command {
    let (purpose, command) = match command.get_name() {
        "verify" | "purity" | "precision" => (Some(Purpose::Judge), command),
        "generate" => {
            let command = command.args(SignalSettings::FIELDS.iter().map(flag));
            let command = command.mut_arg("samples", |arg| arg.alias("length"));
            (Some(Purpose::Generate), command.mut_arg("signal_to_noise", |arg| arg.alias("snr")))
        }
        name => (name.parse().ok(), command),
    };
    let serves = |field: &&Field<Settings>| purpose.is_some_and(|purpose| field.serves(purpose));
    command.args(Settings::FIELDS.iter().filter(serves).map(flag))
}

/// The settings among a command's flags.
pub fn read<T: Table>(flags: &ArgMatches) -> Result<T> {
    let mut settings = T::default();
    for field in T::FIELDS {
        let text = flags.try_get_raw(field.key).ok().flatten().and_then(Iterator::last);
        let refuse = |cause| anyhow!("--{} cannot be {:?}: {cause}", field.flag(), text.unwrap_or_default());
        (field.set)(&mut settings, text).map_err(refuse)?;
    }
    Ok(settings)
}

/// Says why a setting of other commands was not taken. For any other error, or for help, it prints that and exits.
pub fn explain(error: clap::Error) -> anyhow::Error {
    let unknown = error.get(ContextKind::InvalidArg).filter(|_| error.kind() == ErrorKind::UnknownArgument);
    let unknown = unknown.map(ToString::to_string);
    let is_named = |field: &&Field<Settings>| unknown == Some(format!("--{}", field.flag()));
    let Some(field) = Settings::FIELDS.iter().find(is_named) else { error.exit() };
    field.refusal("on this command", "").into()
}
