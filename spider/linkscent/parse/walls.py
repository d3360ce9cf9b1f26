"""Recognises a wall: a bot check or a request for consent that a site sends in place of a page.

It uses no HTML parser, and takes linear time, so the fetcher can call it outside the sandbox.
"""

import re
from collections.abc import Iterable
from functools import cached_property
from html import unescape

BOT_CHECK, CONSENT_WALL = "a bot check", "a consent wall"
MAX_WALL_BYTES, MAX_WALL_CHARACTERS, MAX_WALL_LINKS = 2**19, 5000, 40
MAX_CHECK_CHARACTERS = 2000  # a bot check has less to say than a consent wall
FEW_CHARACTERS, FEW_LINKS = 250, 10
MAX_HEADING_CHARACTERS = 80

_CHALLENGE_HEADERS = ("cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated", "sg-captcha")
# Markup that the common services put on their checks, and not on the pages that they protect.
_SERVICES = r"""_cf_chl_opt cf-browser-verification challenge-platform/[\w/]{0,20}orchestrate anubis_challenge
/cmd/anubis/static/js/ captcha-delivery\.com/(?:[ci]\.js|captcha|interstitial) px-captcha
_incapsula_resource\?[sc]wudnsai gokuprops /sgcaptcha/ ddos-guard/js-challenge sucuri_cloudproxy_js bm-verify=
/errors/validatecaptcha"""
# Each with its literal start, which `in` finds much faster than a pattern does.
_CHALLENGE_MARKUP = [(re.split(r"[\\[(]", it)[0], re.compile(it)) for it in _SERVICES.split()]
# Every sign of a wall in its markup, such as a script that reloads or a form for consent, has one of these.
_IN_SIGNS = ("<script", "<form", "noindex", "captcha", "cf-turnstile", "location.reload(")
_CAPTCHA = re.compile(r"<(?:div|form|input|iframe)\b[^<>]{0,300}(?:captcha|cf-turnstile)")
_CHALLENGE_SCRIPT = re.compile(r"<script\b[^<>]{0,300}(?:captcha|challenge|puzzle|turnstile)|location\.reload\(")
_NOINDEX = re.compile(r"<meta\b[^<>]{0,100}noindex")
_OTHER_FORM = re.compile(r"""<textarea\b(?![^<>]{0,200}captcha)|\b(?:type|name)=["']?(?:password|email|comment)""")
_ARTICLE = re.compile(r"""<time\b|datepublished|published_time|content=["']article["']""")
_HIDDEN = re.compile(r"<(script|style|svg|template|title)\b.*?(?:</\1[^>]*>?|\Z)|<!--.*?(?:-->|\Z)", re.DOTALL)
_INLINE_TAG = re.compile(r"</?(?:a|b|i|em|strong|span|code)\b[^<>]*>")
_TAG = re.compile(r"<[^<>]*>")
_LINK = re.compile(r"<a\s[^<>]*>[^<>]*")
_CONTROL = re.compile(r"""<(?:button|a)\b[^<>]*>(?:\s*+<[^<>]*>){0,3}([^<>]*)|<input\b[^<>]*?value=["']([^"'<>]*)""")

_BOT_WORDS = re.compile(
    r"you(?:'re| are) (?:not an? (?:ro)?bot|(?:an? )?(?:real )?(?:human|person))\b|i(?:'m| am) not a (?:ro)?bot"
    r"|are you (?:an? )?(?:human|(?:ro)?bot)\b|(?:checking|verifying) (?:your browser|if the site connection)"
    r"|complete the (?:security check|captcha|challenge)|unusual (?:traffic|activity) from your"
    r"|enable javascript and cookies to continue|enable js and disable any ad blocker|press (?:&|and) hold to confirm"
    r"|\b(?:sie|du) (?:kein (?:ro)?bot(?:er)?|ein mensch) (?:sind|bist)|(?:sind sie|bist du) ein (?:mensch|roboter)"
    r"|browser wird (?:über|ge)prüft|überprüfung ihres browsers"
    r"|vous (?:n'êtes pas un (?:ro)?bot|êtes (?:un |bien )?humain)|êtes-vous un (?:robot|humain)"
    r"|vérification de votre navigateur"
    r"|(?:eres|usted es|es usted) (?:un )?(?:ser )?(?:humano|(?:ro)?bot)|no es un robot"
    r"|sei (?:un )?(?:umano|(?:ro)?bot)"
    r"|você (?:não é um (?:robô|bot)|é (?:um )?humano)|(?:geen (?:ro)?bot|een mens) bent"
    r"|(?:nie jesteś (?:ro)?botem|jesteś człowiekiem)|du inte är en (?:ro)?bot|(?:robot|bot) olmadığınızı"  # noqa: RUF001
    r"|вы (?:не (?:ро)?бот|человек)|ви (?:не (?:ро)?бот|людина)|проверка (?:вашего )?браузера"  # noqa: RUF001
    r"|ロボットでは(?:ない|ありません)|人間であること|您(?:不是机器人|是真人|是否是真人)|로봇이 아닙니다|사람인지 확인"
)
_BOT_TITLE = re.compile(
    r"just a moment|attention required|pardon our interruption|one moment, please|client challenge|ddos-guard"
    r"|(?:human|bot|robot|browser) (?:check|verification)|security (?:check|checkpoint|verification)"
)
_DISCUSSION = re.compile(r"\b(?:why|how|what|when|warum|wie|pourquoi|comment|por qué|cómo)\b|[\"“„«]")
_CONSENT_TITLE = re.compile(
    r"(?:before you continue|bevor (?:sie|du)[\w ]{1,25}(?:weiterge|fortf)|avant d(?:e continuer|'accéder)"
    r"|antes de continuar|prima di continuare|voordat (?:je|u) (?:door|verder)gaat|zanim przejdziesz"
    r"|innan du fortsätter|прежде чем перейти).{0,40}"
    r"|(?:we [\w ]{4,12} )?your (?:privacy|choices?|consent|data)(?: choices| matters| is \w+ to us)?"
    r"|we use cookies|(?:cookie|privacy)[ -]?(?:consent|wall|gate|choices)|consent(?: required)?|cookiemuur"
    r"|(?:ihre |cookie-)?(?:zustimmung|einwilligung)|wir verwenden cookies|(?:wir \w+ )?ihre privatsphäre.{0,20}"
    r"|(?:nous respectons )?votre vie privée|(?:valoramos )?[st]u privacidad|la tua privacy"
)
_CONSENT_URL = re.compile(r"://(?:consent|myprivacy|cookiewall)\.|/(?:consent|cookiewall|zustimmung)\b[^?]{0,40}\?.")
_CONSENT_FORM = re.compile(r"<form\b[^<>]{0,300}(?:consent|cookie)")
_CONSENT_WORDS = re.compile(
    r"cookie|consent|privacy|personal data|tracking|partner|datenschutz|einwillig|zustimm|données|çerez|куки"
)
_CONSENT_LINK = re.compile(rf"{_CONSENT_WORDS.pattern}|imprint|impressum|terms|legal|settings|reject|decline|ablehnen")
_ACCEPT = re.compile(
    r"\b(?:accept|agree|allow|consent|akzeptier|zustimm|einverstanden|acept|aceit|accett|akkoord|akceptuj|zaakceptuj"
    r"|zgadzam|godkänn|godta|hyväksy|kabul|принять|соглас)|同意"
)


def wall_in_headers(headers: Iterable[tuple[str, str]]) -> str:
    challenged = any(name in _CHALLENGE_HEADERS and value in ("challenge", "captcha") for name, value in headers)
    return BOT_CHECK if challenged else ""


def may_be_wall(body: bytes) -> bool:
    """A quick test, which comes before `wall_in`."""
    return len(body) <= MAX_WALL_BYTES and body.count(b"<a ") <= MAX_WALL_LINKS


def wall_in(html: str, url: str, is_refusal: bool = False) -> str:
    """BOT_CHECK, CONSENT_WALL or "". `is_refusal` says that the status already shows this to be no page."""
    page = _Markup(html)
    markup = [it for start, pattern in _CHALLENGE_MARKUP if start in page.html for it in pattern.findall(page.html)]
    if not (is_refusal or markup or _has_any_sign(page, url)) or len(page.text) > MAX_WALL_CHARACTERS:
        return ""
    if any(found not in page.text for found in markup):
        return BOT_CHECK
    if not is_refusal and _ARTICLE.search(page.html):
        return ""
    if len(page.text) <= MAX_CHECK_CHARACTERS and _is_bot_check(page, is_refusal):
        return BOT_CHECK
    return CONSENT_WALL if _is_consent_wall(page, url) else ""


class _Markup:
    """All in lower case."""

    def __init__(self, html: str) -> None:
        self.html = re.sub(r"&#\d{9,}", " ", html.lower())  # `unescape` fails on a huge number

    @cached_property
    def shown(self) -> str:
        return _HIDDEN.sub(" ", self.html)

    @cached_property
    def blocks(self) -> list[str]:
        return list(filter(None, map(_plain, _TAG.split(_INLINE_TAG.sub("", self.shown)))))

    @cached_property
    def text(self) -> str:
        return " ".join(self.blocks)

    @cached_property
    def title(self) -> list[str]:
        return [part for part in _heading(self.html, "title") if not _DISCUSSION.search(part)]

    @cached_property
    def h1(self) -> list[str]:
        return _heading(self.shown, "h1") if "<h1" in self.html else []


def _plain(markup: str) -> str:
    return " ".join(unescape(markup).replace("\u2019", "'").split())


def _heading(html: str, tag: str) -> list[str]:
    """The parts of the first such element's text, one of which may be the site's name."""
    inner = html.partition(f"<{tag}")[2][:2000].partition(">")[2].partition(f"</{tag}")[0]
    parts = re.split(r" [|\u2013\u2014·-] ", _plain(_TAG.sub(" ", inner)))
    return [part.strip(".…!?: ") for part in parts if 0 < len(part) <= MAX_HEADING_CHARACTERS]


def _has_any_sign(page: _Markup, url: str) -> bool:
    """Without one, neither test below can pass, and the page's text needn't be read."""
    if any(sign in page.html for sign in _IN_SIGNS) or _CONSENT_URL.search(url):
        return True
    return any(map(_CONSENT_TITLE.fullmatch, [*page.title, *page.h1]))


def _is_bot_check(page: _Markup, is_refusal: bool) -> bool:
    """A page may also discuss bot checks, or have a captcha on a form of its own."""
    if _OTHER_FORM.search(page.shown):
        return False
    headings = [*page.title, *(part for part in page.h1 if not _DISCUSSION.search(part))]
    is_named = any(map(_BOT_WORDS.search, headings)) or any(map(_BOT_TITLE.fullmatch, page.title))
    asks = any(_BOT_WORDS.search(block) and not _DISCUSSION.search(block) for block in page.blocks)
    has_captcha, is_bare = bool(_CAPTCHA.search(page.shown)), len(page.text) < FEW_CHARACTERS
    if is_refusal or not (is_named or asks or has_captcha):
        return is_named or asks or has_captcha
    signs = (
        has_captcha or bool(_CHALLENGE_SCRIPT.search(page.html)),
        bool(_NOINDEX.search(page.html)),
        is_bare and ("<script" in page.html or "<form" in page.html),
        asks and "javascript" in page.text and "<script" in page.html,
    )
    return sum(signs) >= (1 if is_named else 2)


def _is_consent_wall(page: _Markup, url: str) -> bool:
    """A page with a cookie banner also has a title, and a heading, text or links, of its own."""
    has_form = bool(_CONSENT_FORM.search(page.shown))
    if not has_form and not _CONSENT_WORDS.search(page.text):
        return False
    labels = [label for text, value in _CONTROL.findall(page.shown) if (label := _plain(text or value))]
    accepts = has_form or any(len(label) <= 40 and _ACCEPT.search(label) for label in labels)
    is_unlisted = bool(_NOINDEX.search(page.html))
    own_links = [it for it in _LINK.findall(page.shown) if not (_CONSENT_LINK.search(it) or _ACCEPT.search(it))]
    if _CONSENT_URL.search(url) or (len(own_links) < FEW_LINKS and any(map(_CONSENT_TITLE.fullmatch, page.title))):
        return accepts or is_unlisted  # its buttons may be drawn by a script
    own_text = sum(len(block) for block in page.blocks if len(block) > 40 and not _CONSENT_WORDS.search(block))
    if not accepts or own_text >= FEW_CHARACTERS:
        return False
    if any(map(_CONSENT_TITLE.fullmatch, page.h1)):
        return True
    only_greets = has_form and not own_text and not any(map(_CONSENT_WORDS.search, page.h1))
    return not own_links and (is_unlisted or only_greets or (not page.h1 and "<form" in page.shown))
