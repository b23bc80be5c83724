"""Draw one field of a form, with its label, its help and its error."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from sabar.blocks.form_fields import FormField, Option, in_language
from sabar.i18n.translator import Translator

_MOST_RADIOS = 7
_INPUT_TYPES = {"email": "email", "date": "date", "file": "file"}

Attributes = dict[str, str | bool | None]


def tag(name: str, attributes: Attributes, content: str | None = None) -> str:
    """An element, whose `content` is HTML. An attribute that is None or False is left out."""
    written = "".join(
        f" {key}" if value is True else f' {key}="{escape(value)}"'
        for key, value in attributes.items()
        if value is not None and value is not False
    )
    return f"<{name}{written}>" if content is None else f"<{name}{written}>{content}</{name}>"


def hidden(name: str, value: str) -> str:
    return tag("input", {"type": "hidden", "name": name, "value": value})


def id_of(field: FormField) -> str:
    return f"field-{field.name}"


@dataclass(frozen=True)
class Control:
    field: FormField
    reader: Translator
    typed: Sequence[str]
    error: str | None
    """In the reader's language."""
    most_bytes: int

    def html(self) -> str:
        field = self.field
        if field.type == "hidden":
            return hidden(field.name, self._text)
        if field.type == "choices" or (field.type == "choice" and not self._is_menu):
            return self._group()
        own = self._marks()
        own |= {"id": id_of(field), "name": field.name, "required": field.required}
        if field.type == "checkbox":
            own |= {"type": "checkbox", "value": "yes", "checked": bool(self._text)}
            content = self._option(own, self._label()) + self._notes_html()
        else:
            label = tag("label", {"class": "label", "for": id_of(field)}, self._label())
            content = label + self._notes_html() + self._input(own | {"class": "control"})
        return tag("div", {"class": "field"}, content)

    @property
    def _text(self) -> str:
        return next(iter(self.typed), "")

    @property
    def _is_menu(self) -> bool:
        # A radio button cannot be unticked, so an optional choice is a menu too.
        return len(self.field.options) > _MOST_RADIOS or not self.field.required

    def _label(self) -> str:
        label = escape(self.field.label_in(self.reader.language))
        if self.field.required:
            return label
        word = self.reader.term("form page", "optional")
        return f"{label} " + tag("span", {"class": "optional"}, f"({word})")

    def _notes(self) -> dict[str, str]:
        """By class, the texts that describe the field."""
        field, notes = self.field, {}
        lines = [in_language(field.help, self.reader.language)] if field.help else []
        if field.type == "file":
            size = self.most_bytes // 10_000 / 100
            name = f"{int(size) if size >= 10 else size:g}"
            name = name.translate(self.reader.typography.figures)
            limit = self.reader.say(f"Up to {name} MB in all")
            lines.append(f"{limit} ({', '.join(field.accept)})" if field.accept else limit)
        if lines:
            notes["help"] = "\n".join(lines)
        return notes | ({"error": self.error} if self.error else {})

    def _notes_html(self) -> str:
        return "".join(
            tag("p", {"class": kind, "id": f"{kind}-{self.field.name}"}, escape(text))
            for kind, text in self._notes().items()
        )

    def _marks(self) -> Attributes:
        notes = " ".join(f"{kind}-{self.field.name}" for kind in self._notes())
        return {"aria-describedby": notes or None, "aria-invalid": "true" if self.error else None}

    def _input(self, own: Attributes) -> str:
        field = self.field
        if field.type == "long_text":
            # A browser drops the first line break.
            return tag("textarea", own | {"rows": "5"}, "\n" + escape(self._text))
        if field.type == "choice":
            options = (
                tag("option", {"value": o.value, "selected": o.value in self.typed}, self._name(o))
                for o in field.options
            )
            blank = tag("option", {"value": ""}, escape(self.reader.say("Choose an answer")))
            return tag("select", own, blank + "".join(options))
        # A number is typed as text, as browsers drop a decimal mark that they do not expect.
        own |= {"type": _INPUT_TYPES.get(field.type, "text")}
        if field.type == "file":
            own |= {"accept": ",".join(field.accept) or None, "multiple": field.multiple}
            return tag("input", own)
        # A phone's keypad for numbers may have no minus sign.
        has_keypad = field.type == "number" and field.min is not None and field.min >= 0
        own["inputmode"] = "decimal" if has_keypad else None
        own["autocomplete"] = "email" if field.type == "email" else None
        return tag("input", own | {"value": self._text})

    def _group(self) -> str:
        field, is_single = self.field, self.field.type == "choice"
        content = tag("legend", {"class": "label"}, self._label()) + self._notes_html()
        for number, option in enumerate(field.options):
            box: Attributes = {
                "type": "radio" if is_single else "checkbox",
                "id": None if number else id_of(field),
                "name": field.name,
                "value": option.value,
                "checked": option.value in self.typed,
                "required": is_single,
            }
            content += self._option(box, self._name(option))
        described = self._marks()["aria-describedby"]
        return tag("fieldset", {"class": "field", "aria-describedby": described}, content)

    def _option(self, box: Attributes, label: str) -> str:
        return tag("label", {"class": "option"}, tag("input", box) + tag("span", {}, label))

    def _name(self, option: Option) -> str:
        return escape(in_language(option.label or option.value, self.reader.language))
