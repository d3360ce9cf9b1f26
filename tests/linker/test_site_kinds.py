"""Each kind of site is recognised, its own links are read, and links are written as it writes them."""

import asyncio

import pytest

from helpers import invoke, write_notes
from linkscent.api import Draft, SettingsError, add_links, load_linker
from linkscent.core.records import MARKDOWN, RawPage, silent
from linkscent.corpus.importer import load_sources
from linkscent.linker.sites.addresses import AddressWriter
from linkscent.linker.sites.page_lookup import PageLookup
from linkscent.linker.sites.recognition import SiteFinder
from linkscent.parse.document import parse
from linkscent.store import Store

TEXT = "A pale bird that hunts voles.\n\n## Day & night\n\nIt sleeps.\n\n## Young\n\n### Day & night\n\nThey beg.\n"
HUGO = {"hugo.toml": 'baseURL = "https://a.example/b/"'}
JEKYLL = {"_config.yml": "url: https://a.example\nbaseurl: /b"}
ZOLA = {"config.toml": 'base_url = "https://a.example"'}
DOCUSAURUS = {"docusaurus.config.ts": "{url: 'https://a.example', baseUrl: '/', docs: {routeBasePath: 'd'}}"}
MKDOCS = {"mkdocs.yml": "site_name: A"}
OBSIDIAN, LOGSEQ = {".obsidian/app.json": "{}"}, {"logseq/config.edn": "{}"}
I18N = {"mkdocs.yml": "plugins: [i18n: {languages: [locale: de]}]"}
TRANSLATED = "content/x.md", "content/y.de.md", "content/a.de.md"


def owl(fields=""):
    return f"---\ntitle: Barn owl\n{fields}\n---\n{TEXT}"


def front(text):
    return f"---\ntitle: Other\n---\n{text}\n"


def stored(folder, db, base_url=None):
    """The lookup and the documents, without the cost of fitting a model."""

    async def load():
        async with Store(db, write=True) as store, store.transaction():
            await load_sources(store, [folder], base_url, silent)
            lookup = await PageLookup.load(store)
            return lookup, [document async for document in lookup.documents(store)]

    return asyncio.run(load())


def linked(folder, db, name, text="We saw one barn owl.", *, site=None, base_url=None):
    stored(folder, db, base_url)
    linker, draft = asyncio.run(load_linker(db, site=site)), Draft(text, name.endswith("html"), path=folder / name)
    once = add_links(draft, linker.suggest(draft, threshold=0.2))
    again = Draft(f"{once}\n\nThe barn owl left.", name.endswith("html"), path=draft.path)
    assert not linker.suggest(again, threshold=0.2), "it doesn't recognise its own link"
    return once


@pytest.mark.parametrize(
    ("settings", "target", "fields", "source", "links"),
    [
        (HUGO, "content/p/owl/index.md", "slug: Pale One\naliases: [/old, older]", "content/p/a.md", [
            '[a]({{< ref "owl" >}})', '[a]({{% relref "/p/owl/index.md#young" %}})', "[a](/b/p/pale-one/)",
            '[a][b]\n\n[b]: {{< ref path="p/owl" >}}', "[a](../pale-one)", "[a](http://a.example/b/old/)",
            '<a href="{{< relref "owl/index.md" >}}">a</a>', "[a](/b/p/older/)",
        ]),
        (JEKYLL, "_posts/2020-01-02-owl.markdown", "redirect_from: /old", "a.md", [
            "[a]({% post_url 2020-01-02-owl %})", "[a]({{ site.baseurl }}{% link _posts/2020-01-02-owl.markdown %}#a)",
            "[a]({{ site.baseurl }}/2020/01/02/owl.html)", "[a]({{ '/2020/01/02/owl' | relative_url }})", "[a](/b/old)",
        ]),
        (ZOLA, "content/p/2020-01-02-Café Owl.md", "aliases: [old]", "content/a.md", [
            "[a](<@/p/2020-01-02-Café Owl.md>)", "[a](/p/cafe-owl/)", "[a](https://a.example/old)",
        ]),
        (DOCUSAURUS, "docs/01-birds/02-owl.mdx", "id: pale", "docs/a.mdx", [
            "[a](./01-birds/02-owl.mdx)", "[a](/d/birds/pale)", "[a](birds/pale)", "<T>\n    [a](/d/birds/pale)\n</T>",
        ]),
        (MKDOCS, "docs/birds/owl.md", "", "docs/a.md", [
            "[a](../birds/owl/)", "[a](/birds/owl.md)", '=== "A"\n\n    !!! note\n\n        [a](birds/owl.md)',
        ]),
        (OBSIDIAN, "b/c/Owl.md", "aliases: [Tyto]\npermalink: x/y", "b/a.md", [
            "[[owl#Young#Day & night|a]]", "[[c/Owl]]", "[[b/c/Owl.md]]", "[[Tyto]]", "[a](b/c/Owl.md)", "[a](/x/y)",
        ]),
        (LOGSEQ, "pages/birds___owl.md", "alias: Tyto", "journals/a.md", ["[[Barn owl]]", "[a b]([[barn owl]])"]),
    ],
)  # fmt: skip
def test_a_sites_own_links_are_read(tmp_path, db, settings, target, fields, source, links):
    files = settings | {target: owl(fields), source: front("\n\n".join(links)), "z/Owl.md": "Another of that name."}
    lookup, documents = stored(write_notes(tmp_path / "site", files), db)
    pages = {path.relative_to(tmp_path / "site").as_posix(): page for page, path in lookup.paths.items()}
    assert [link.url for link in documents[pages[source]].links] == [lookup.urls[pages[target]]] * len(links)
    draft = Draft.read(tmp_path / "site" / source)
    found = [lookup.target_of(href, lookup.urls[pages[source]], draft.location) for href in draft.prose.hrefs]
    assert [page for page, _ in found] == [pages[target]] * len(links)


@pytest.mark.parametrize(
    ("settings", "target", "existing", "source", "written"),
    [
        (HUGO, "content/owl.md", "", "content/a.md", '[barn owl]({{< relref "/owl.md" >}})'),
        (HUGO, "content/owl.md", "[a](/b/owl/)", "content/a.md", "[barn owl](/b/owl/)"),
        (HUGO, "content/owl.md", "[a](owl.md)", "content/a.html", '<a href="{{< relref "/owl.md" >}}">barn owl</a>'),
        (HUGO, "content/owl.md", "", "README.md", "[barn owl](content/owl.md)"),
        ({}, "content/owl.md", '[a]({{< ref "owl" >}})', "content/a.md", '[barn owl]({{< ref "/owl.md" >}})'),
        ({}, "owl.md", '`[a]({{< ref "owl" >}})`\n\n```\n[[a]]\n```', "a.md", "[barn owl](owl.md)"),
        (JEKYLL, "owl.md", "[a]({{ site.baseurl }}/owl.html)", "a.md", "[barn owl]({{ site.baseurl }}/owl.html)"),
        ({}, "_posts/2020-01-02-owl.md", "[a]({% link a.md %})", "a.md", "[barn owl]({% post_url 2020-01-02-owl %})"),
        ({"_config.yml": "theme: jekyll-theme-slate"}, "owl.md", "", "a.md", "[barn owl](owl.md)"),
        (ZOLA, "content/b/owl.md", "", "content/a.md", "[barn owl](@/b/owl.md)"),
        (ZOLA, "content/owl.md", "[a](https://a.example/owl)", "content/a.md", "[barn owl](https://a.example/owl/)"),
        (DOCUSAURUS, "docs/owl.mdx", "[a](./owl.mdx)", "docs/a.md", "[barn owl](./owl.mdx)"),
        (DOCUSAURUS, "docs/owl.mdx", "", "blog/a.md", "[barn owl](/d/owl)"),
        (OBSIDIAN, "b/Barn owl.md", "", "a.md", "[[Barn owl|barn owl]]"),
        (OBSIDIAN, "owl.md", "[a](owl.md)", "a.md", "[barn owl](owl.md)"),
        ({".obsidian/app.json": '{"useMarkdownLinks": true}'}, "owl.md", "", "a.md", "[barn owl](owl.md)"),
        (MKDOCS | {"docs/.obsidian/app.json": "{}"}, "docs/owl.md", "", "docs/a.md", "[barn owl](owl.md)"),
        ({}, "owl.md", "[[Owl#Young|a]]", "a.md", "[[owl|barn owl]]"),
        ({}, "owl.md", "[[1]](https://a.example/)", "a.md", "[barn owl](owl.md)"),
        (MKDOCS, "docs/owl.md", "[[TOC]]", "docs/a.md", "[barn owl](owl.md)"),
        (LOGSEQ, "pages/owl.md", "", "journals/a.md", "[[barn owl]]"),
    ],
)  # fmt: skip
def test_a_link_is_written_in_the_house_style(tmp_path, db, settings, target, existing, source, written):
    folder = write_notes(tmp_path / "site", settings | {target: owl()})
    write_notes((folder / target).parent, {"2020-01-01-other.md": front(existing)})
    assert linked(folder, db, source) == f"We saw one {written}."


def test_logseq_links_other_words_to_a_pages_title(tmp_path, db):
    folder = write_notes(tmp_path / "site", LOGSEQ | {"pages/birds___tyto.md": f"alias:: Barn owl, b\n\n{TEXT}"})
    assert linked(folder, db, "pages/a.md") == "We saw one [barn owl]([[birds/tyto]])."


def test_settings_above_the_indexed_folder_count_and_an_option_overrides_them(tmp_path, db):
    folder = write_notes(tmp_path / "site", HUGO | {"content/p/owl.md": owl()}) / "content" / "p"
    assert '({{< relref "/p/owl.md" >}})' in linked(folder, db, "a.md")
    assert "(@/p/owl.md)" in linked(folder, db, "a.md", site="zola")
    write_notes(folder, {"a.md": "We saw one barn owl."})
    assert invoke("link", folder / "a.md", "--db", db, "--site", "github").stdout == "We saw one [barn owl](owl.md)."
    with pytest.raises(SettingsError, match=r"no kind of site 'hexo'\. Choose from docusaurus, github"):
        asyncio.run(load_linker(db, site="hexo"))


def test_a_link_from_outside_a_published_site_leads_to_the_pages_address(tmp_path, db):
    folder = write_notes(tmp_path / "site", HUGO | {"content/p/owl.md": owl("slug: pale")}) / "content"
    assert "(https://c.example/d/p/pale/)" in linked(folder, db, "../a.md", base_url="https://c.example/d")


@pytest.mark.parametrize(
    ("settings", "english", "german", "source", "href"),
    [
        ({"hugo.toml": "[languages.en]\n[languages.de]"}, *TRANSLATED, "/y.md"),
        ({"config/_default/languages.de.toml": 'contentDir = "de"'}, "content/x.md", "de/y.md", "de/a.md", "/y.md"),
        ({"zola.toml": 'base_url = "/"\n[languages.de]'}, *TRANSLATED, "y.de"),
        (I18N, "docs/x.md", "docs/y.de.md", "docs/a.de.md", "(y.md"),
        (DOCUSAURUS, "docs/x.md", *(f"i18n/de/docusaurus-plugin-content-docs/current/{it}.md" for it in "ya"), "(y.md"),
        ({"_config.yml": "defaults: [{scope: {path: de}, values: {lang: de}}]"}, "x.md", "de/y.md", "de/a.md", "de/y"),
    ],
)  # fmt: skip
def test_a_page_links_within_its_language(tmp_path, db, settings, english, german, source, href):
    folder = write_notes(tmp_path / "site", settings | {english: owl(), german: owl()})
    assert href in linked(folder, db, source)


@pytest.mark.parametrize(
    ("settings", "text", "is_linked"),
    [
        ({"mkdocs.yml": "markdown_extensions: [admonition]"}, "!!! note\n    §", True),
        ({"mkdocs.yml": "markdown_extensions: [admonition]"}, "??? note\n\n    §", False),
        ({}, "!!! note\n\n    §", False),
        ({}, "<details>\n\n§\n\n</details>", True),
        (HUGO, "{{< tabs >}}\n{{% tab a %}}\n§\n{{% /tab %}}\n{{< /tabs >}}", True),
        (HUGO, "{{< callout >}}\n§\n{{< /callout >}}", True),
        (HUGO | {"layouts/shortcodes/note.html": "<p>{{ .Inner }}</p>"}, "{{< note >}}\n§\n{{< /note >}}", False),
        (HUGO, "{{< mermaid >}}\n§\n{{< /mermaid >}}", False),
        (ZOLA | {"templates/shortcodes/a.html": "{{ body | markdown | safe }}"}, "{% a() %}\n§\n{% end %}", True),
    ],
)
def test_a_containers_body_is_linked_where_the_site_renders_it(tmp_path, db, settings, text, is_linked):
    content = "docs" if "mkdocs.yml" in settings else "content"
    folder = write_notes(tmp_path / "site", settings | {f"{content}/owl.md": owl()})
    stored(folder, db)
    draft = Draft(text.replace("§", "We saw one barn owl."), path=folder / content / "a.md")
    assert bool(asyncio.run(load_linker(db)).suggest(draft, threshold=0.2)) == is_linked


@pytest.mark.parametrize(
    ("settings", "fragment", "name"),
    [
        ({}, "day--night-1", "day--night-1"), ({}, "gone", ""), ({}, "mine", "mine"), ({}, "उल्लू", "उल्लू"),
        ({}, "उलल", "उल्लू"), ({}, "by-hand", "by-hand"), (ZOLA, "day--night-1", "day-night-1"), (ZOLA, "उल्लू", ""),
        (OBSIDIAN, "young#day--night", "owl#Young#Day & night"), (OBSIDIAN, "Day%20&%20night", "owl#Day & night"),
        (OBSIDIAN, "a-b", "owl#A b"),
    ],
)  # fmt: skip
def test_a_fragment_is_matched_to_a_section_that_is_there(tmp_path, settings, fragment, name):
    text = f'{TEXT}\n## Own {{#mine}}\n\n## उल्लू\n\n<a id="by-hand"></a>\n\n## A: b\n'
    path = write_notes(tmp_path, settings | {"content/owl.md": text}) / "content" / "owl.md"
    writer = AddressWriter(PageLookup([path.as_uri()], {}))
    section = writer.section(0, fragment)
    assert (writer.wiki_name(path, 0, section, "") or section.id) == name


def test_a_stale_fragment_is_not_copied_to_a_generators_html_page(tmp_path):
    path = write_notes(tmp_path, HUGO | {"content/a.html": front('<h2 id="4.9-owls">Owls</h2>')}) / "content" / "a.html"
    writer = AddressWriter(PageLookup([path.as_uri()], {}))
    assert [writer.section(0, it).id for it in ("49-owls", "gone")] == ["4.9-owls", ""]


def test_a_headings_id_and_mdxs_imports_are_not_text_and_a_template_in_code_is():
    code = '[a]({{< ref "b" >}})'
    body = f"import A from 'a'\n\n## Roosts {{#own}}\n\n`{code}`".encode()
    document = parse(RawPage("https://a.example/a.mdx", body, MARKDOWN))
    assert (document.text, document.headings[0].fragment) == (f"Roosts\n\n{code}", "own")


@pytest.mark.parametrize("body", ["", "[", "a: [1, {b: 2}]", "languages = 3", "\0", "INHERIT: mkdocs.yml", "url: //["])
def test_malformed_settings_count_as_none(tmp_path, body):
    for name in ("mkdocs.yml", "hugo.toml", "_config.yml", "docusaurus.config.js", ".obsidian/app.json"):
        root = write_notes(
            tmp_path / name.partition("/")[0][1:], {name: body, "docs/a.md": owl(), "content/a.md": owl()}
        )
        lookup = PageLookup([(root / it / "a.md").as_uri() for it in ("content", "docs")], {})
        assert root in {site.root for site in lookup.members}
        assert {lookup.page_named("a.md", path) for path in lookup.paths.values()} == {0, 1}


def test_a_few_files_with_few_links_do_not_settle_the_kind_of_site(tmp_path):
    files = [tmp_path / f"{number}.md" for number in range(60)]
    for number, file in enumerate(files):
        file.write_text("See [[0]]." if number % 3 else "See [it](0.md).")  # the first glance takes every third
    assert SiteFinder(files).site_of(files[0]).name == "obsidian"
