//! The settings in force in this process.

use std::sync::OnceLock;

use roctap_config::Settings;

pub fn settings() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| Settings::from_env(|problem| roctap_support::say!("{problem}")))
}
