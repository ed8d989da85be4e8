"""Adds a type of your own, and then a tag, a term and business metadata to a column. It can be run again and again."""

from atlas_hook import Client, Hook, Item, Job, rdbms

TEXT = {"typeName": "string", "cardinality": "SINGLE", "isOptional": True}
ON_COLUMNS = {"applicableEntityTypes": '["rdbms_column"]', "maxStrLength": "50"}

client = Client()
client.ensure_types(
    {
        "entityDefs": [{"name": "dashboard", "superTypes": ["DataSet"], "attributeDefs": [{"name": "url", **TEXT}]}],
        "classificationDefs": [{"name": "Personal"}],
        "businessMetadataDefs": [
            {"name": "Retention", "attributeDefs": [{"name": "period", **TEXT, "options": ON_COLUMNS}]}
        ],
    }
)

members = rdbms.Table("postgresql://db1/club", "public.members", columns={"id": "integer", "email": "text"})
dashboard = Item("dashboard", "membership", owner="bi", attributes={"url": "https://bi.example.com/7"})
with Hook() as hook:
    hook.emit(Job("refresh_membership", inputs=[members], outputs=[dashboard]))
    if not hook.wait_until_applied():
        raise SystemExit("Atlas is behind; try again later")

glossaries = [it for it in client.glossaries() if it["name"] == "Club"]
glossary = glossaries[0] if glossaries else client.create_glossary({"name": "Club"})
terms = [it for it in client.glossary_terms(glossary["guid"]) if it["name"] == "Contact"]
term = terms[0] if terms else client.create_term({"name": "Contact", "anchor": {"glossaryGuid": glossary["guid"]}})

email = members.column("email")
client.ensure_classifications(email, ["Personal"])
client.assign_term(term["guid"], [email])
client.set_business_metadata(email, {"Retention": {"period": "2 years"}})
