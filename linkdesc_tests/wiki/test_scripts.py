"""Wikis in other scripts. The examples are model-written."""

from collections import Counter

import pytest

from linkdesc_assets.wiki.languages import Site
from linkdesc_assets.wiki.wikitext import parser_for


def parse(language, wikitext, unknown=None):
    return parser_for(Site(language)).parse(wikitext.encode(), unknown)


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("-{ zh-hans : 鼠标 ; zh-hant : 滑鼠 ; }-", "鼠标"),
        ("-{zh-tw:-{布}-料;zh-cn:布}-", "布料"),
        ("-{zh-cn:棉&amp;麻;丝;zh-tw:毛}-", "棉&麻;丝"),
        ("-{zh-cn;zh-tw|布}-", "布"),
        ("-{A;D|zh-cn:布}--{H|zh-cn:布}--{T|布}--{}-", ""),
        ("-{R|zh-cn:布}-", "zh-cn:布"),
        ("-{布=>zh-cn:棉布;布=>zh-tw:麻布}-", "棉布"),
        ("-{to:do}-", "to:do"),
        ("{{small|-{A|zh-cn:布;zh-tw:絲}-}}", "布"),
        ("-{zh-cn:{{lang|en|cloth}};zh-tw:絲}-", "cloth"),
        ("-{zh-cn:[[棉布|布]];zh-tw:[[絲]]}-", "布"),
        ("-{sr-ec:платно;sr-el:platno}-", "платно"),
    ],
)
def test_a_converter_rule_shows_its_first_form(rule, words):
    assert parse("zh", f"他买{rule}了。").text == f"他买{words}了。"


@pytest.mark.parametrize(
    ("language", "call", "words"),
    [
        ("zh", "{{BD|1950年|1月2日||}}", "1950年1月2日－"),
        ("zh", "{{link-en|织机|Loom|布机}} {{le|梭|Shuttle}} {{ilh|纱|Yarn|d=线}}", "布机 梭 线"),
        ("zh", "{{地區用詞|cn=鼠标|tw=滑鼠}} {{lang-zh|t=織機}}", "鼠标 織機"),
        ("yue", "{{lj|機織り}}", "機織り"),
        ("ja", "{{要検証範囲|date=2020年|昔}} {{誰2範囲|職人}} {{De|Webstuhl}}", "昔 職人 Webstuhl"),
        ("ja", "{{llang|la|tela|テーラ}} {{和暦|1950}} {{生年月日と年齢|1950|1|2}}", "tela 1950年 1950年1月2日"),
        ("ar", "{{إنج|Loom}} {{فرنسية|métier}} {{وإو|تر=Loom|عر=نول}}", "(Loom) (métier) نول"),
        ("ar", "{{قالب:لغة|en|Loom}} {{\u200fحول\u200f|3|km}}", "Loom 3 km"),
        ("he", "{{קישור שפה|אנגלית|Loom|נול}} {{ציטוטון|חוט}}", 'נול "חוט"'),
        ("tr", "{{dil|en|loom}} {{İng|yarn}} {{Doğum tarihi|1950|2|1}}", "loom yarn 1 Şubat 1950"),
        ("pt", "{{PEPB|ecrã|tela}}", "ecrã ou tela"),
    ],
)
def test_inline_templates_keep_their_words(language, call, words):
    assert parse(language, f"Is {call} so").text == f"Is {words} so"


@pytest.mark.parametrize(
    ("language", "wikitext", "text"),
    [
        ("ja", "布を織る。{{x}}。糸『{{x}}』を 【{{y}}】紡ぐ <ref/>、染める <ref/>。", "布を織る。糸を紡ぐ、染める。"),
        ("ja", "織機（しょっき、英：{{x}}）と杼（{{x}}・{{y}}）。", "織機（しょっき）と杼。"),
        ("ja", "{{x}}。\n\n\u3000布を織る。<ref/>\n糸を紡ぐ。", "布を織る。糸を紡ぐ。"),
        ("zh", "织机（[[英语]]：{{x}}；法语：{{y}}；又名布机）很旧。", "织机（又名布机）很旧。"),
        ("zh", "他说，原因有：{{x}}，等等。", "他说，原因有：，等等。"),
        ("ja", "杼（[[:en:Shuttle|英語版]]）と筬([[:de:Riet|de]])（[[:en:Reed|おさ]]）。", "杼と筬（おさ）。"),
        ("ar", "النول ({{x}}؛ آلة) قديم، {{y}}، فهل يعمل <ref/>؟", "النول (آلة) قديم، فهل يعمل؟"),
        ("he", "נול (באנגלית: {{x}}) \u2068ישן\u2069.", "נול ישן."),
        ("he", "[[\u200fתמונה\u200f:a.png|ממוזער|נול]]\n\u200f נול.[[&rlm;קטגוריה:אריגה]]", "נול."),
        ("zh", "[[图片:a.png|thumb|织机]]布。", "布。"),
        ("ja", "{{表}}\n|-\n|1\n2||[[糸]]\n\n|-\n|3\n4||5\n{{終}}\n布。", "布。"),
        ("en", "{{(!}}\n{{!}} a\nb\n{{!)}} Cloth.\n{|\n|-\n|c\nd\n{{end}}\nYarn.", "Cloth.\nYarn."),
        ("en", "|-\n|a\nCloth.\n\nYarn.", "Cloth.\nYarn."),
    ],
)
def test_what_is_removed_leaves_nothing_behind(language, wikitext, text):
    assert parse(language, wikitext).text == text


@pytest.mark.parametrize("end", ["。", "！", "？」", "。』", "。）", ".”", ".“", ". »", "؟"])
def test_a_list_item_that_ends_as_a_sentence_is_prose(end):
    assert parse("ja", f"* {'布を織る' * 8}{end}").text == "布を織る" * 8 + end


@pytest.mark.parametrize(
    ("language", "heading"),
    [
        ("en", "Further reading"),
        ("ja", "参考文献"),
        ("zh", "外部連結"),
        ("ar", "انظر أيضًا"),
        ("he", "לקריאה נוספת"),
        ("tr", "Dış bağlantılar"),
    ],
)
def test_lists_under_closing_headings_are_no_prose(language, heading):
    item = "Wool is spun and woven" + " and dyed" * 8 + "."
    wikitext = f"== {heading} ==\n* A {item}\nText.\n=== More ===\n* B {item}\n== Craft ==\n* C {item}"
    assert parse(language, wikitext).text == f"Text.\nC {item}"


@pytest.mark.parametrize(
    ("language", "wikitext", "links"),
    [
        ("ar", "في ال[[مدرسة]] وال[[معلم|معلم]]ون، و[[:en:A|ب]]", [("المدرسة", "مدرسة"), ("والمعلمون", "معلم")]),
        ("arz", "ال[[نول]] ال<nowiki/>[[خيط]] ال\u200f[[صوف]]", [("النول", "نول"), ("خيط", "خيط"), ("صوف", "صوف")]),
        ("is", "ullar[[band]]", [("ullarband", "Band")]),
        ("he", "ב[[נול]]ים", [("נולים", "נול")]),
        ("fa", "هم[[کار]]\u200cها", [("کار\u200cها", "کار")]),
        ("uk", "«пів[[нитка]]»", [("нитка", "Нитка")]),
        ("en", "un[[ink]] [[oak]]\u200es", [("ink", "Ink"), ("oak", "Oak")]),
        ("tr", "[[iplik]]çi [[ırmak]] [[İzmir]]'de", [("iplikçi", "İplik"), ("ırmak", "Irmak"), ("İzmir", "İzmir")]),
        ("jbo", "[[bukpu]]", [("bukpu", "bukpu")]),
    ],
)
def test_anchors_and_titles_follow_the_language(language, wikitext, links):
    text, *columns = parse(language, wikitext)
    assert [(text[start:end], target) for start, end, target in zip(*columns, strict=True)] == links


@pytest.mark.parametrize(
    ("language", "wikitext", "is_disambiguation"),
    [
        ("zh", "{{消歧義頁}}", True),
        ("zh", "__消歧义__", True),
        ("ja", "{{山の曖昧さ回避}}", True),
        ("ja", "布{{要曖昧さ回避}}", False),
        ("arz", "{{قالب:توضيح\u200f}}", True),
        ("tr", "{{Kişi adları (anlam ayrımı)}}", True),
        ("tr", "{{Diğer anlamı|İp (anlam ayrımı)}} İp.", False),
    ],
)
def test_disambiguation_pages_have_no_prose(language, wikitext, is_disambiguation):
    assert (parse(language, wikitext) is None) == is_disambiguation


def test_only_unknown_templates_in_prose_are_counted():
    wikitext = """{{Box|a={{inner}}}} {{hatnote}}
{{lead|Loom}} is {{knot_name|a}}{{sfn|b}} and {{nowrap|{{Knot name}}}}.<ref>{{in ref}}</ref>
* {{in list}} item
== {{in heading}} Part ==
{|
| {{in table}} cell
|}
[[File:a.png|{{in caption}} words]]"""
    unknown = Counter()
    assert parse("en", wikitext, unknown).text == "is and."
    assert unknown == {"Knot name": 2, "Lead": 1}
