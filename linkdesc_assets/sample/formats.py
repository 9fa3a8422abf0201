"""Pages as MediaWiki's XML export, and sitelinks as Wikidata's SQL table."""

from collections.abc import Iterable
from xml.sax.saxutils import escape, quoteattr

from linkdesc_assets.sample.source import NAMESPACES, Page

DATE = "2026-01-01"
XML_END = "</mediawiki>\n"


def xml_start(language: str) -> str:
    """Return a dump's opening tag and its <siteinfo>."""
    namespaces = "\n".join(
        f'      <namespace key="{number}" case="first-letter">{name}</namespace>'
        for number, name in NAMESPACES[language].items()
    )
    return f"""<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11" xml:lang="{language}">
  <siteinfo>
    <sitename>linkdesc sample</sitename>
    <dbname>{language}wiki</dbname>
    <case>first-letter</case>
    <namespaces>
{namespaces}
    </namespaces>
  </siteinfo>
"""


def xml_pages(pages: Iterable[Page]) -> str:
    """Return a <page> element for each page."""
    return "".join(map(_xml_page, pages))


def _xml_page(page: Page) -> str:
    redirect = f"\n    <redirect title={quoteattr(page.redirect)} />" if page.redirect else ""
    return f"""  <page>
    <title>{escape(page.title)}</title>
    <ns>{page.namespace}</ns>
    <id>{page.id}</id>{redirect}
    <revision>
      <id>{page.id}</id>
      <timestamp>{DATE}T00:00:00Z</timestamp>
      <contributor deleted="deleted" />
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text bytes="{len(page.text.encode())}" xml:space="preserve">{escape(page.text)}</text>
    </revision>
  </page>
"""


def sql_sitelinks(sitelinks: Iterable[tuple[int, str, str]]) -> str:
    """Return a `wb_items_per_site` dump of rows of item number, language and title."""
    escapes = str.maketrans({character: f"\\{character}" for character in "\\'\""})
    rows = ",\n".join(
        f"({row},{item},'{language}wiki','{title.translate(escapes)}')"
        for row, (item, language, title) in enumerate(sitelinks, 1)
    )
    return f"""CREATE TABLE `wb_items_per_site` (
  `ips_row_id` bigint(20) unsigned NOT NULL AUTO_INCREMENT,
  `ips_item_id` int(10) unsigned NOT NULL,
  `ips_site_id` varbinary(32) NOT NULL,
  `ips_site_page` varbinary(310) NOT NULL,
  PRIMARY KEY (`ips_row_id`)
) ENGINE=InnoDB DEFAULT CHARSET=binary;

INSERT INTO `wb_items_per_site` VALUES
{rows};

-- Dump completed on {DATE}
"""
