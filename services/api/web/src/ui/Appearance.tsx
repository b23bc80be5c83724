import { Languages, Monitor, Moon, Sun, SunMoon } from "lucide-react";
import { IconButton, Menu, MenuItem } from "./controls";
import { defineMessages } from "./messages";
import { usePreferences } from "./preferences";

const useMessages = defineMessages(
  { language: "Language", theme: "Theme", system: "As the system", light: "Light", dark: "Dark" },
  {
    language: "Langue",
    theme: "Thème",
    system: "Comme le système",
    light: "Clair",
    dark: "Sombre",
  },
);

const LANGUAGES = [
  ["en", "English"],
  ["fr", "Français"],
] as const;
const THEMES = [
  ["system", Monitor],
  ["light", Sun],
  ["dark", Moon],
] as const;

export function Appearance() {
  const messages = useMessages();
  const chosen = usePreferences();
  return (
    <>
      <Menu button={<IconButton label={messages.language} icon={Languages} />}>
        {LANGUAGES.map(([language, name]) => (
          <MenuItem
            key={language}
            chosen={language === chosen.language}
            onSelect={() => usePreferences.setState({ language })}
          >
            {name}
          </MenuItem>
        ))}
      </Menu>
      <Menu button={<IconButton label={messages.theme} icon={SunMoon} />}>
        {THEMES.map(([theme, icon]) => (
          <MenuItem
            key={theme}
            icon={icon}
            chosen={theme === chosen.theme}
            onSelect={() => usePreferences.setState({ theme })}
          >
            {messages[theme]}
          </MenuItem>
        ))}
      </Menu>
    </>
  );
}
