"""The names of the measures that need no benchmark, and what each means to a reader of the report."""

OVERLAP, KL = "top-10 overlap", "KL"
TITLE_WORD = "title word in five words"
PROBES = "probes passed"
ACCURACY = "linking accuracy"
UNSEEN, AMBIGUOUS = f"{ACCURACY}, anchors never seen", f"{ACCURACY}, anchors with several articles"
PRECISION, RECALL = "precision of named articles", "recall of named articles"
FOUND_PRECISION, FOUND_RECALL = "precision of found mentions", "recall of found mentions"
NEAREST = "nearest vector alone"
JACCARD = "top-50 Jaccard"
PAIR_OVERLAP, PAIR_KL = "top-10 overlap on sentence pairs", "KL on sentence pairs"

GALLERY_MENTIONS = 2  # training mentions that stand for a concept in NEAREST

# The first two do not depend on the teacher, and the others are what a user gets at the default threshold.
HEADLINES = (TITLE_WORD, PROBES, PRECISION, RECALL, FOUND_RECALL)

NOTES = {
    TITLE_WORD: "How often a link's first five words hold a word of its article's English title, such as guitar for "
    "Bass guitar. It does not depend on the teacher.",
    PROBES: "How many of the built-in, model-written pairs of sentences share their words when they mean the same, "
    "and do not when they differ.",
    PRECISION: "Of the articles that the model names at its default threshold, how many are the linked one. A link "
    "with no Wikidata item does not count, since its article is unknown.",
    RECALL: "How many links with an item get their article named at the default threshold.",
    FOUND_PRECISION: "With no marks, in a quarter of the sentences: how many named articles have a link's exact span "
    "and article. A mention that the page does not link counts as wrong.",
    FOUND_RECALL: "With no marks: how many links with an item are found, with their exact span and article. Links on "
    "years and everyday nouns count too, though most are left out on purpose.",
    ACCURACY: "On links to concepts, how often the best candidate is right, whether or not it passes the threshold. "
    "Having no candidate is an error. A model is not told the language.",
    UNSEEN: "For anchors that no training link to a concept has, in any language or letter case. Some are titles.",
    AMBIGUOUS: "For anchors that training links use for two or more concepts.",
    NEAREST: "With no aliases: a sample of links against the concepts in that sample, each the mean of "
    f"{GALLERY_MENTIONS} training mentions. The untrained backbone is at its best layer.",
    OVERLAP: "The share of the description's likeliest entries, at most 10, that are among the answer's likeliest 10. "
    "It measures agreement with the targets, however good those are. The teacher gets a sample of the links.",
    KL: "The divergence from the concept's description to the answer. Lower is better.",
    JACCARD: "Between the 50 likeliest tokens and the article's PMI description, as summed intersections over summed "
    "unions, on English links.",
    PAIR_OVERLAP: "On the nouns of held-out translations: the head's answer against the teacher's for the English "
    "noun, both over the descriptions' vocabulary.",
    PAIR_KL: "The divergence from the teacher's answer, on the nouns of held-out translations. Lower is better.",
}
