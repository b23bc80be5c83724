import asyncio

from tests.support.documents import (
    names,
    pdf,
    search,
    searcher,
    slides,
    upload,
    word_file,
    workbook,
)
from tests.support.user import User, ok

STOCK = "".join(f"B-{n};Vis de {n} mm;Allée {n % 9}\n" for n in range(2, 120))
STOCK += "Z-1;Clé à molette;Atelier\nZ-2;Brass hinges;Yard\n"
LIBRARY = {
    "guide.pdf": pdf(
        "Welcome to the company. The office opens at nine.",
        "Damaged parcels are refunded within fourteen days.",
        "Les dépenses de déplacement sont remboursées à la fin du mois.",
    ),
    "règlement.docx": word_file(
        ("Congés", "Chaque salarié a droit à vingt-cinq jours de congés payés."),
        ("Remote work", "Employees may work from home on Tuesdays."),
    ),
    "faq.html": "<h2>Sécurité</h2><p>L'œil du badge doit être présenté à l'entrée."
    "<h2>Parking</h2><p>Bicycles are stored in the basement.".encode(),
    "stock.csv": f"Réf;Article;Lieu\n{STOCK}".encode("cp1252"),
    "notes.txt": ("Nothing to report.\n" * 60 + "Le generateur est verifie en fevrier.\n").encode(),
    "memo.txt": b"The boiler was inspected by the landlord.",
    "plan.pptx": slides(("Goals", "Grow", ""), ("Hiring", "Two welders join in May", "")),
    "budget.xlsx": workbook(Achats=[["Poste", "Montant"], ["Chariot élévateur", 18000]]),
}
QUESTIONS = [
    ("How is a damaged parcel refunded?", "guide.pdf", "page 2", "fourteen days"),
    ("remboursement des déplacements", "guide.pdf", "page 3", "fin du mois"),
    ("depense remboursee", "guide.pdf", "page 3", "fin du mois"),
    ("combien de congé pour un salarié ?", "règlement.docx", "section “Congés”", "vingt-cinq"),
    ("CONGES PAYES", "règlement.docx", "section “Congés”", "vingt-cinq"),
    ("working from home", "règlement.docx", "section “Remote work”", "Tuesdays"),
    ("securite oeil", "faq.html", "section “Sécurité”", "badge"),
    ("se\u0301curite\u0301", "faq.html", "section “Sécurité”", "badge"),
    ("where to store a bicycle", "faq.html", "section “Parking”", "basement"),
    ("cle a molette", "stock.csv", "-121", "Z-1 | Clé à molette | Atelier"),
    ("brass hinge", "stock.csv", "-121", "Z-2 | Brass hinges | Yard"),
    ("B-7", "stock.csv", "rows 1-", "B-7 | Vis de 7 mm"),
    ("générateurs vérifiés", "notes.txt", "-61", "fevrier"),
    ("boiler inspection", "memo.txt", "line 1", "landlord"),
    ("welder", "plan.pptx", "slide 2", "May"),
    ("chariots elevateurs", "budget.xlsx", "sheet “Achats”, rows 1-2", "18000"),
]


async def attach(user, name, content):
    return ok(await user.api.post("/files", params={"name": name}, content=content))["id"]


async def test_the_right_passage_is_first_and_cited_in_every_format(librarian):
    stored = await asyncio.gather(*(upload(librarian, *each) for each in LIBRARY.items()))
    ids = {each["name"]: each["id"] for each in stored}
    for query, name, place, words in QUESTIONS:
        result, run = await search(librarian, query)
        best = result["passages"][0]
        assert (best["name"], "notices" in result) == (name, False), query
        assert place in best["place"], query
        assert words in best["text"], query
        cited = {"title": name, "url": None, "file": ids[name], "place": best["place"]}
        assert run["citations"][0] == cited
    assert (await librarian.api.get(f"/files/{ids['guide.pdf']}")).content == LIBRARY["guide.pdf"]
    assert (await search(librarian, "where is the zeppelin"))[0] == {"passages": []}
    assert (await search(librarian, "?!"))[0] == {"passages": []}


async def test_an_unreadable_file_is_named_and_the_others_are_searched(librarian):
    await upload(librarian, "broken.pdf", b"%PDF-1.7 and no more", wait=False)
    await upload(librarian, "memo.txt", LIBRARY["memo.txt"], wait=False)
    result, _ = await search(librarian, "boiler")
    assert names(result) == ["memo.txt"]
    [notice] = result["notices"]
    assert notice.startswith("'broken.pdf' was not searched. It is damaged")


async def test_attachments_stay_searchable_in_their_conversation_alone(librarian):
    files = [
        await attach(librarian, "guide.pdf", LIBRARY["guide.pdf"]),
        await attach(librarian, "photo.png", b"\x89PNG\r\n\x1a\n"),
    ]
    result, run = await search(librarian, "parcels", attachments=files)
    assert (names(result), "notices" in result) == (["guide.pdf"], False)
    later, _ = await search(librarian, "office", conversation=run["conversation"])
    assert later["passages"][0]["place"] == "page 1"
    elsewhere, _ = await search(librarian, "parcels")
    assert elsewhere == {"notices": ["There is no file to search"], "passages": []}


async def test_sources_names_and_max_results_narrow_a_search(librarian):
    for name in ("Été.txt", "hiver.txt"):
        await upload(librarian, name, b"Opening hours")
    attached = {"attachments": [await attach(librarian, "mine.txt", b"Opening hours")]}
    assert names((await search(librarian, "hours @ ete"))[0]) == ["Été.txt"]
    assert "'hiver.txt'" in (await search(librarian, "hours @ mars"))[0]["notices"][0]
    await librarian.publish(searcher(sources=["files"]))
    assert names((await search(librarian, "hours", **attached))[0]) == ["mine.txt"]
    await librarian.publish(searcher(sources=["documents"], max_results=1))
    assert names((await search(librarian, "hours", **attached))[0]) in (["Été.txt"], ["hiver.txt"])


async def test_other_workflows_and_organisations_see_nothing(librarian, deployment, model):
    document = await upload(librarian, "memo.txt", LIBRARY["memo.txt"])
    await librarian.publish(searcher(), "other")
    assert names((await search(librarian, "boiler", "other"))[0]) == []
    async with User(librarian.url, deployment.admin_key) as stranger:
        await stranger.connect_model(model)
        await stranger.publish(searcher())
        assert names((await search(stranger, "boiler"))[0]) == []
        route = f"/workflows/flow/documents/{document['id']}"
        assert (await stranger.api.delete(route)).status_code == 404
    assert names((await search(librarian, "boiler"))[0]) == ["memo.txt"]
