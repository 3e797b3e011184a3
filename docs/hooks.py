"""Adds the API reference to the site, and turns its equations into MathML."""

import html
import inspect
import re
import typing

import latex2mathml.converter
from mkdocs.structure.files import File

import overparam_physics as op

NAMESPACES = [name for name in op.__all__ if inspect.ismodule(getattr(op, name))]
EQUATION = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
FUNCTION = re.compile(r"<mi>(log|ln|exp|sin|cos|tanh)</mi>")  # or `\log k` would read "logk"


def public(namespace):
    module = getattr(op, namespace)
    return {name: getattr(module, name) for name in module.__all__}


def classes_in(annotation):
    """The package's own classes that an annotation names."""
    for part in (typing.get_origin(annotation) or annotation, *typing.get_args(annotation)):
        if part is not annotation:
            yield from classes_in(part)
        elif inspect.isclass(part) and part.__module__.startswith(op.__name__):
            yield part


def unlisted_results(namespace):
    """Classes that users get back, and so must read about, but never need to import."""
    listed = [value for name in NAMESPACES for value in public(name).values()]
    found = list(public(namespace).values())
    for value in found:
        annotations = inspect.get_annotations(value) if callable(value) else {}
        if inspect.isclass(value):
            methods = [
                m for name, m in vars(value).items() if inspect.isfunction(m) and name[0] != "_"
            ]
            outputs = [*annotations.values(), *(m.__annotations__.get("return") for m in methods)]
        else:
            outputs = [annotations.get("return")]
        for output in outputs:
            found += [c for c in classes_in(output) if c not in found and c not in listed]
    return found[len(public(namespace)) :]


def reference(namespace):
    """Functions first, since they are what users call."""
    names = public(namespace)
    ordered = sorted(names, key=lambda name: (inspect.isclass(names[name]), name))
    paths = [f"{op.__name__}.{namespace}.{name}" for name in ordered]
    paths += [f"{c.__module__}.{c.__name__}" for c in unlisted_results(namespace)]
    entries = [f"::: {path}" for path in paths]
    return "\n\n".join([f"# {namespace}", inspect.getdoc(getattr(op, namespace)), *entries])


def on_config(config):
    section = next(entry["API reference"] for entry in config.nav if "API reference" in entry)
    section += [{name: f"api/{name}.md"} for name in NAMESPACES]


def on_files(files, config):
    for name in NAMESPACES:
        files.append(File.generated(config, f"api/{name}.md", content=reference(name)))


def on_page_content(content, **_):
    """MathML needs no script and no network."""

    def mathml(match):
        display = "block" if match[1] == "div" else "inline"
        markup = latex2mathml.converter.convert(html.unescape(match[2]), display=display)
        return FUNCTION.sub(r'<mo lspace="0.17em" rspace="0.17em">\1</mo>', markup)

    return EQUATION.sub(mathml, content)
