"""Expands the abbreviated, upper-case product types of the demo into display names."""

import re

_ABBREVIATION_TEXT = """
    ACCSS=accessories BEV=beverage BKD=baked BG=bags BN=beans BRD=breaded BRKFST=breakfast
    BTL=bottle CHIX=chicken CHOCOCLATE=chocolate CKE=cake CKTLS=cocktails CKYS=cookies
    CLEANG=cleaning CND=canned CNDY=candy CNTRL=control COCO=cocoa CONC=concentrate
    CRBNTD=carbonated CRKR=crackers CRYSTL=crystal DISPOSIBLE=disposable DL=deli DNR=dinner
    DNRS=dinners DRNK=drink DRNKNG=drinking DRNKS=drinks DRSNG=dressing DSH=dishes ELSTC=elastic
    FD=food FDS=foods FEM=feminine FLVR=flavor FLVRD=flavored FRD=fried FRZ=frozen FRZN=frozen
    GDS=goods GRND=ground HNGRS=hangers HYGN=hygiene JCE=juice KLR=killer LINAMENTS=liniments
    LIQ=liquid MEMORABLILIA=memorabilia MFG=manufacturer MLK=milk MNRL=mineral MX=mix MXS=mixes
    MIXS=mixes MW=microwave NTRTNL=nutritional ORGNZRS=organizers PCKGD=packaged PK=pack
    PKG=package PKGD=packaged PKLD=pickled PLSTC=plastic PPK=prepack PRPCK=prepack
    PRSLC=presliced PWDR=powder PWDRS=powders REFRGRATD=refrigerated SALD=salad SFT=soft
    SGL=single SHERBTS=sherbets SHLFSH=shellfish SLD=salad SNDWCH=sandwich SNGL=single
    SNKS=snacks SPLY=supplies SPRD=spread SRV=serve SUPPPLIES=supplies SW=sweet
    SWEETNERS=sweeteners SWT=sweet SYRP=syrup TISS=tissue TRSH=trash VEG=vegetables
    WHL=whole WHLSM=wholesome WTR=water XPCTRNT=expectorant
    ACC=accessories ACCESSIORES=accessories ASCEPTIC=aseptic BEERALE=beer/ale BKNGWARES=bakeware
    BEERALEMALT=beer/ale/malt BNDGES=bandages CALC=calculators CARB=carbonated CATFD=cat_food
    CHOC=chocolate CHP=chops CIG=cigarette CILANTO=cilantro CNDLES=candles COMBIN=combinations
    COOKNG=cooking CRABETC=crab_etc. CRMD=creamed CRSTDAS=crostatas DECAFFINATED=decaffeinated
    CTLRYTBLCLTHSTTHPKSST=cutlery/tablecloths DEOD=deodorant DIPILATORIES=depilatories
    DOGFD=dog_food DPS=dips DRNKING=drinking DRP=drops EXCH=exchange FRE=fresh GNGR=ginger
    HANDKE=handkerchiefs HORSER=horseradish HYDROCORTIZONE=hydrocortisone INGRED=ingredients
    IWS=wrapped JARSLIDSUTENSILSMIS=jars/lids/utensils JHOOK=j-hook JUI=juice LIQS=liquids
    LOAVE=loaves LOZNG=lozenges LSS=less LTR=lighter MACH=machine MARIN=marinades MLT=multi
    MARINAD=marinades MNERAL=mineral MTL=metal MULT=multi MUSTAR=mustard NATRL=natural NZ=NZ
    OJ=orange_juice OTH=other OTYHER=other PICAN=picante PICKLD=pickled PICKLS=pickles PNCH=punch
    PORTON=portions PREM=premium PREPORTND=portioned PRESHCOOL=preschool PRESLC=presliced
    PRESLCD=presliced PROTIEN=protein PSE=PSE QSR=quick_service RANIER=Rainier REG=regular
    RECHARABLE=rechargeable REFIGERATED=refrigerated REFRIG=refrigerated RETL=retail RIC=rice
    RTD=ready-to-drink RTS=ready-to-serve RW=by_weight SAL=salad SALTICE=salt/ice SAUS=sausage
    SARANETC=Saran_etc. SAUCESSALSAPICANTEE=sauces/salsa/picante SECT=sections SLC=slices SMI=semi
    SPECILATY=specialty SPICESSALSAPICKLING=spices/salsa/pickling SUPPLEMEN=supplements
    SUPRT=support SWIN=swim THN=than TORT=tortilla UNDE=under VAC=vacuum VEND=vending WH=whole
    WORCHESTER=Worcestershire WT=weight
    BBQ=BBQ DIY=DIY DVD=DVD DXM=DXM IQF=IQF MLB=MLB SPF=SPF TV=TV
    AMERICAN=American ASIAN=Asian AUSTRALIAN=Australian CHRISTMAS=Christmas EASTER=Easter
    ENGLISH=English FRENCH=French GERMAN=German HALLOWEEN=Halloween HISPANIC=Hispanic
    ITALIAN=Italian MEXICAN=Mexican POLISH=polish SPANISH=Spanish SWISS=Swiss VALENTINE=Valentine
"""
_ABBREVIATIONS = {
    short: long.replace("_", " ") for short, long in re.findall(r"(\S+)=(\S+)", _ABBREVIATION_TEXT)
}
_PHRASES = {
    "PNT BTR": "PEANUT BUTTER",
    "DRUG GM": "DRUGSTORE AND GENERAL GOODS",
    "GM MERCH EXP": "GENERAL MERCHANDISE",
    "BABY HBC": "BABY CARE",
    "MEAT-PCKGD": "PACKAGED MEAT",
    "SEAFOOD-PCKGD": "PACKAGED SEAFOOD",
    "DL SPEC": "DELI SPECIALTIES",
    "SUP PREM": "SUPER PREMIUM",
    "SV BEV": "SERVED BEV",
    "SS ": "SINGLE SERVE ",
    "W/": "WITH ",
}
_PHRASE_PATTERN = re.compile(r"\b(?:" + "|".join(map(re.escape, _PHRASES)) + ")")
_MAX_TYPE_LENGTH = 30
"""The source truncates product types to this length, often within a word."""


def expand_abbreviations(text: str) -> str:
    """Expand and lower-case: FRZN JCE CONC becomes frozen juice concentrate."""
    text = _PHRASE_PATTERN.sub(lambda match: _PHRASES[match[0]], text)
    text = re.sub(r"[A-Z]+", lambda match: _ABBREVIATIONS.get(match[0], match[0].lower()), text)
    text = text.replace("&", " & ").replace(":", ": ").replace("(", " (")
    return " ".join(text.split())


def build_item_names(categories: list[str], types: list[str], store_brand: list[bool]) -> list[str]:
    """Return a unique name per item: its type, plus its category unless the type implies it."""
    complete_words = {word for text in categories + types for word in _list_complete_words(text)}
    type_labels = {
        text: expand_abbreviations(_strip_truncated_suffix(text, complete_words))
        for text in set(types)
    }
    category_labels = {text: expand_abbreviations(text) for text in set(categories)}
    sources: dict[str, set[tuple[str, str]]] = {}
    for category, product_type in zip(categories, types, strict=True):
        sources.setdefault(type_labels[product_type], set()).add((category, product_type))

    names = []
    for category, product_type, is_store in zip(categories, types, store_brand, strict=True):
        name, category_label = type_labels[product_type], category_labels[category]
        homonyms = sources[name]
        if sum(other == category for other, _ in homonyms) > 1:
            name = expand_abbreviations(product_type).replace("(", "").replace(")", "")
        implies_category = (
            _extract_stems(category_label) & _extract_stems(name) and len(homonyms) == 1
        )
        context = (
            []
            if implies_category or name == category_label
            else [re.sub(r"[()]", "", category_label)]
        )
        context += ["store brand"] * is_store
        names.append(name[0].upper() + name[1:] + (f" ({', '.join(context)})" if context else ""))
    return names


def _list_complete_words(text: str) -> list[str]:
    words = re.findall(r"[A-Z]{3,}", text)
    return words[:-1] if len(text) >= _MAX_TYPE_LENGTH else words


def _strip_truncated_suffix(product_type: str, complete_words: set[str]) -> str:
    """Remove the partial word and the unclosed bracket at the end of a truncated type."""
    if len(product_type) >= _MAX_TYPE_LENGTH:
        last_word = re.search(r"[A-Z]+$", product_type)
        if (
            last_word
            and last_word[0] not in complete_words
            and last_word[0] not in _ABBREVIATIONS
            and last_word.start()
        ):
            product_type = product_type[: last_word.start()]
    product_type = re.sub(r"\([^)]*$", "", product_type)
    return re.sub(r"(?:\b(?:AND|WITH|W|OR|NOT)\b|[\s/&:,-])+$", "", product_type)


def _extract_stems(text: str) -> set[str]:
    generic_stems = {"and", "all", "misc", "othe", "prod", "froz", "seas", "dry"}
    return {word.rstrip("s")[:4] for word in re.findall(r"[a-z]{3,}", text.lower())} - generic_stems
