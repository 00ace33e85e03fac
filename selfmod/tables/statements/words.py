"""The words that statements use, in their headings and in their cells.

An entry is a list of phrases. A phrase matches whole words, whatever their case and accents. `*`
stands for the rest of a word, and a leading `=` means that the text holds nothing else.
"""

# ruff: noqa: RUF001

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import compress

from selfmod.tables import currencies

WORDS = {
    # Headings of dates.
    "date": """date, datetime, timestamp, time, day, when, dt, *datum, *tag, data, fecha, *dato,
        *dag, *päivä, pvm, kuupäev, tarih*, tanggal, ngày, дата, ημερομηνία, תאריך, 日, 时间, 時間,
        일자, 일시, 날짜""",
    "own date": """transaction*, trans, tran, txn, started, created, purchase, authori*, beleg*,
        transaktion*, umsatz*, kauf*, opération, operación, operazione, operacji, transakcji,
        transactie*, verrichting, provedení, compra, köp*, операции, 交易, 取引, 利用, 거래""",
    "booking date": """post*, book*, complet*, settle*, clear*, process*, finished, buchung*, boek*,
        verrekening, comptab*, contab*, księgowania, zaúčtování, bokf*, bogf*, kirjaus*, обработки,
        проводки, 记账, 入账""",
    "value date": "value, valuta*, wert*, valeur, valor, rente*, interest, waluty, arvo*, 起息",
    "other date": "due, statement, period, expir*, birth*, fällig*, export*, updated, abrechnung*",
    # Headings of numbers.
    "amount": """amount, amt, value, sum, total, net, gross, cost, price, spent, *betrag, umsatz,
        brutto, netto, *bedrag, montant, somme, importe, monto, cantidad, importo, valor, montante,
        *belopp, *beløp, *beløb, määrä, summa, suma, kwota, částka, objem, összeg*, iznos, znesek,
        tutar*, jumlah, số tiền, сумма, сума, ποσό, סכום, 金额, 金額, 금액""",
    "debit": """debit*, =dr, withdraw*, out, outflow*, outgoing*, =expense, =expenses, soll,
        *belastung*, ausgang, ausgänge, ausgabe*, lastschrift*, debet*, af, cargo*, debe, retiro*,
        addebit*, uscit*, dare, saída*, retrait*, uttag, ut, hævet, obciążeni*, terhelés, borç,
        ghi nợ, разход, расход*, списани*, дебет, χρέωση, חובה, 支出, 借方, 出金, 引出, 支払金額,
        支払い金額, 출금""",
    "credit": """credit*, =cr, deposit*, =in, money in, paid in, =amount in, funds in, in out,
        inflow*, incoming*, income, receipts, lodgement*, haben, gutschrift*, eingang, eingänge,
        einnahme*, kredit*, bij, abono*, haber, ingreso*, accredit*, entrat*, avere, entrada*,
        dépôt*, insättning*, inn, indsat, uznani*, jóváírás, alacak, ghi có, приход*,
        поступлени*, зачислени*, кредит, πίστωση, זכות, 收入, 存入, 贷方, 入金, 預入, 預り, 預かり,
        입금""",
    "balance": """*balance, bal, running total, *saldo*, kontostand, solde, zůstatek, zostatok,
        egyenleg, bakiye*, số dư, остаток, баланс, залишок, υπόλοιπο, יתרה, 余额, 餘額, 残高,
        잔액""",
    "fee": """fee, fees, charges, commission*, gebühr, gebühren, *entgelt, spesen, kosten, frais,
        comisión, tarifa, taxa, avgift, gebyr, prowizja, opłata, poplatek, комиссия, 手续费,
        手数料""",
    "foreign": """original*, orig, foreign, local, fx, exchange, transfer amount, amount details,
        individual amount, einzelbetrag, ursprung*, fremdw*, origine, oorspronkelijk*, původní,
        oryginaln*, 原币, 現地, 外貨""",
    "billed": """bill*, settle*, booked, account currency, card currency, buchungs*, abrechnung*,
        zaúčtovaná, účtu, rachunku, счета, платежа, карты, 结算, 记账, 入账""",
    "other": """rate, *kurs, koers, kurz, taux, cambio, курс, 汇率, レート, limit, points, miles,
        cashback, кэшбэк, бонусы, mcc, sic, quantity, tags, labels, address, adres*, city, country,
        zip, postcode, zone, timezone, emoji, receipt, bic, blz, swift, sort code, bankleitzahl*,
        tegenrekening*, gegenkonto, account name, account type, název účtu, =product, period,
        protiúčet, statement, uitgavenstaat, month, weekday, =cardholder, card member, kaarthouder,
        row, serial, s no, sl no, sr no, =no, =nr""",
    # Headings of text.
    "id": """id, fitid, transaction number, transaction no, check number, checknumber, cheque, chq,
        ref no, reference number, reference no, *referenz, volgnr, número do documento, референс,
        单号, 订单号, 流水号""",
    "account": """=account, =card, =iban, =iban bban, =konto, =rekening, =compte, =cuenta, =conto,
        =credit card, =kredietkaart, account number, account no, card number, card no, bank card,
        last 4, auftragskonto, *kontonummer, kartennummer, =rekeningnummer, =auftraggeberkonto,
        numéro de compte, číslo účtu, номер счета, номер карты, 卡号, 卡末四位, 账号""",
    "code": "number, no, nr, num, *nummer, numéro, code, iban, konto, номер, číslo, =vs, =ks, =ss",
    "currency": """currency, curr, ccy, *währung, *waehrung, devise, munt*, moneda, moeda, divisa,
        valuta, waluta, měna, валюта, 币种, 通貨""",
    "direction": """=dc, =d c, =cd, =c d, =s h, =dr cr, =cr dr, =drcr, =crdr, =in out, direction,
        indicator, sign, sens, balance impact, 收 支, 收支, 借贷""",
    "status": "status, =state, statut, état, estado, stato, stav, статус, 状态",
    "category": "*category, *kategorie, catégorie, categoria, kategori*, категория, 分类",
    "type": """type, kind, =transaction, *typ, =art, *sart, umsatzart, tipo, *soort, rodzaj,
        vorgang, method, тип, 类型, 方式""",
    "payer": """payer, sender, =auftraggeber, auftraggebername, =zahlungspflichtiger,
        =zahlungspflichtige r, absender, avsändare, maksaja, =nadawca, плательщик""",
    "payee": """payee, merchant, counterpart*, counter party, beneficiary, recipient, partner*,
        vendor, store, shop, =to, =from, *empfänger*, begünstigter, beguenstigter, händler,
        zahlungsbeteiligter, tegenpartij, tegenrekeninghouder, handelaar, bénéficiaire,
        contrepartie, tiers, beneficiario, comercio, estabelecimento, mottagare, mottaker, modtager,
        saaja*, odbiorc*, kontrahent*, název protiúčtu, получатель, контрагент, 对方, 商户,
        交易场所, 店名, 利用先, 가맹점""",
    "name": "=name, =naam, =nom, =nombre, =nome, =navn, =namn, =nazwa",
    "named": """*name, *holder, *inhaber, naam, *houder, nom, nombre, nome, navn, namn, nazwa,
        název, nimi, neve, 户名, 名称""",
    "what": """what, description*, desc, details, detail, narrative, narration, particulars, *text,
        title, item, purpose, *zweck, *beschreibung, omschrijving*, libellé*, intitulé, descripción,
        concepto, descrizione*, causale, descrição, descritivo, histórico, lançamento, beskrivning,
        beskrivelse, *tekst, rubrik, forklaring, selitys, opis, tytuł, popis, açıklama, keterangan,
        описание, назначение, основание, περιγραφή, 摘要, 描述, 商品, 说明, 内容, 적요, 내용""",
    "memo": """memo, message, subject, remark*, mitteilung*, mededeling*, communication, meddelande,
        melding, viesti, zpráva, közlemény, toelichting, selgitus, 附言, 地点""",
    "reference": "reference, ref, référence, referencia, referentie, referens",
    "note": "note, notes, comment*, notiz*, kommentar, poznámka, примечание, 备注, メモ",
    "means of payment": "method, mode, card, account, payment type, paid with, paid by, via",
    # Headings that only one kind of account has.
    "bank account": """iban, bic, blz, sort code, bankleitzahl*, tegenrekening*, gegenkonto,
        protiúčtu, verwendungszweck, auftragskonto, wertstellung, valutadatum""",
    "card account": """card, cardholder, cardmember, karte*, kreditkarte*, kredietkaart, carte,
        tarjeta, cartão, 卡末四位, 卡号""",
    # Cells of a column that tells money out from money in.
    "out": """=debit, =dr, =db, =dbit, =out, =outgoing, =outflow, =expense, =withdrawal, =soll,
        =belastung, =ausgang, =ausgabe, =af, =debet, =cargo, =addebito, =uscita, =saída,
        =расход, =списание, =支出, =支, =借, =出金, =출금""",
    "in": """=credit, =cr, =crdt, =in, =incoming, =inflow, =income, =deposit, =haben, =gutschrift,
        =eingang, =einnahme, =bij, =kredit, =abono, =accredito, =entrata, =entrada, =приход,
        =пополнение, =收入, =收, =贷, =入金, =입금""",
    "neither": "=memo, =neutral, =不计收支, =中性交易",
    # Cells of rows that are not booked.
    "unbooked": """pending, processing, authorised, authorized, authorisation, authorization,
        hold, reserved, scheduled, unposted, not yet, not approved, not booked, not posted,
        not complete*, not success*, not refunded, unsuccessful, incomplete, declined, denied,
        rejected, failed, reverted, cancel*, void*, expired, vorgemerkt, ausstehend, abgelehnt,
        storniert, autorizzato, =offen, en attente, refusé*, annulé*, pendiente, pendente,
        rechazad*, in behandeling, geweigerd, reserverat, reservert, prel, blokada, oczekując*,
        в обработке, отклон*, отмен*, 关闭, 失败, 处理中, 等待付款""",
    "booked": """=booked, =posted, =cleared, =settled, =reconciled, complete*, =approved, =paid,
        =ok, =sent, =received, =processed, =executed, =issued, success*, =done, refunded, =gebucht,
        =abgeschlossen, =ausgeführt, =contabilizzato, =eseguito, =exécuté, =terminé, =completado,
        =voltooid, =geboekt, =bokförd, =bokført, =udført, =выполнен, 成功, 已""",
    "pending": """=pending, =declined, =reverted, =vorgemerkt, =umsatz vorgemerkt, =en attente,
        =pendiente, =pendente, =reserverat, =reservert, =в обработке""",
    "pending section": """=pending, =pending transactions, =pending payments, =vorgemerkt,
        =vorgemerkte umsätze, =opérations en attente, =movimientos pendientes""",
    "only a balance": """opening balance, closing balance, beginning balance, balance as of,
        balance as at, saldo per, saldo al, saldo em, solde au, kontostand am, starting balance,
        ending balance, previous balance, =balance forward, brought forward, carried forward,
        =balance b f, =balance c f, =*saldo, =s a l d o, saldo anterior, saldo inicial,
        saldo final*, saldo iniziale, saldo do dia, day balance, daily balance, =käive, =turnover,
        =apyvarta, =apgrozījums, likutis, atlikums, =kontostand, alter kontostand, neuer kontostand,
        beginsaldo, eindsaldo, ancien solde, nouveau solde, solde initial, входящий остаток,
        исходящий остаток, saldo awal, saldo akhir, saldo początkowe, saldo końcowe, nyitó egyenleg,
        záró egyenleg, devreden bakiye, počáteční zůstatek, konečný zůstatek, số dư đầu kỳ,
        fra forrige, ingående saldo, utgående saldo, inngående saldo, föregående saldo,
        saldovortrag, saldo precedente, solde précédent, vorig saldo, previous statement,
        last statement, số dư cuối kỳ, sold initial,
        sold final, 繰越, 期初余额, 期末余额, 上期余额""",
    "about a balance": """transfer*, payment, paid, interest, fee, charge, überweisung, virement,
        pago, pagamento, recarga""",
    "total": """*total*, totaal, sum, summe, summa, gesamt*, razem, celkem, yhteensä, összesen,
        toplam, итого, σύνολο, 合计, 合計, 합계""",
    # Text that suggests which way a row's money went.
    "spent": """card payment, card purchase, debit card, direct debit, pos, atm, withdrawal, =spend,
        =purchase, *lastschrift, kartenzahlung, prélèvement, paiement cb, betaalautomaat, compra,
        kortköp, varekjøp, 消费""",
    "received": """salary, wages, payroll, paycheck, deposit, dividend*, interest earned,
        interest paid, cashback, cash back, =income, =topup, gehalt, lohn, gutschrift, salaire,
        salaris, nómina, salário, stipendio, lön, зарплата, 工资, 給与""",
    "repaid": "payment received, payment thank you, thank you for your payment, pagamento recebido",
    "refunded": "refund*, return, reversal, erstattung*, remboursement, 退款",
    # Names in a program.
    "spending": """expense*, spend*, spent, payment*, purchase*, cost, costs, money, bill, bills,
        outgoing*, expenditure*, ausgabe*, dépense*, gasto*, spese, despesa*, uitgave*""",
}
_ONLY_ALPHANUMERIC = bytes(code if chr(code).isalnum() else ord(" ") for code in range(256))


def says(entry: str, text: str) -> bool:
    """Whether the text has one of the phrases of this entry in WORDS."""
    return _pattern(entry).search(_words(text)) is not None


class TextSearch:
    """Asks `says` of many texts at once, and splits each into words only once."""

    def __init__(self, texts: list[str]) -> None:
        # No phrase has a long number, so texts that differ only in one are searched once.
        lines = re.sub("[0-9][0-9]+", "00", "\n".join(map(_words, texts)))
        self._texts, self._words = texts, lines.split("\n")
        self._different = set(self._words)

    def saying(self, entry: str) -> Iterator[str]:
        found = set(filter(_pattern(entry).search, self._different))
        return compress(self._texts, map(found.__contains__, self._words if found else ()))


def heading_says(entry: str, heading: str) -> bool:
    """As `says`, for a heading or a name, which may be in camel case or name a currency."""
    return says(entry, _bare(heading))


def currency_in(heading: str) -> str:
    """The code of the currency that a heading names, as `Amount (EUR)` does."""
    return next((word for word in re.findall(r"\w+", heading) if word in currencies.CODES), "")


@lru_cache(maxsize=1024)
def _bare(heading: str) -> str:
    if code := currency_in(heading):
        heading = re.sub(rf"(?<=\w )in {code}\b|\b{code}\b", " ", heading, flags=re.IGNORECASE)
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)


def _words(text: str) -> str:
    text = _unaccented(text[:300])
    if text.isascii():
        return b" ".join(text.encode().translate(_ONLY_ALPHANUMERIC).split()).decode()
    return " ".join(re.findall(r"[^\W_]+", text))


def _unaccented(text: str) -> str:
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@cache
def _pattern(entry: str) -> re.Pattern[str]:
    whole, spaced, unspaced = [], [], []
    for written in _unaccented(WORDS[entry]).split(","):
        phrase = written.strip().replace("*", r"\w*")
        if phrase.startswith("="):
            whole.append(phrase[1:])
        elif unicodedata.east_asian_width(phrase[0]) == "W":
            unspaced.append(phrase)
        else:
            spaced.append(phrase)
    forms = ("^(?:{})$", whole), (r"\b(?:{})\b", spaced), ("{}", unspaced)
    return re.compile("|".join(form.format("|".join(some)) for form, some in forms if some))
