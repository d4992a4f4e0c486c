<View className="reid">
  <Style>
    /* No child combinator in here: the sanitizer escapes it. The lsf- names are Label Studio 1.23's. */
    .lsf-sidepanels:has(.reid) { padding:0 !important }
    .lsf-sidepanels:has(.reid) .lsf-sidepanels__wrapper { display:none }
    .lsf-sidepanels:has(.reid) .lsf-sidepanels__content { width:100% }
    .reid { --accent:#2f7df6; --tint:#2f7df633; --line:#8888; color:var(--color-neutral-content); position:relative;
            display:grid; grid-template-columns:200px minmax(0,1fr); gap:14px; max-width:1412px }
    .reid kbd { background:#3a3a3a; color:#fff; border:1px solid #888; border-radius:3px; padding:0 5px; margin-right:6px;
                font:600 12px/16px monospace; white-space:nowrap }
    .reid i { font-style:normal; font-weight:400; margin-left:auto }
    .reid .lsf-choices { margin:0 }
    .reid .lsf-choice :is(sup, .ant-radio), .reid label::after { display:none }
    .reid label { color:inherit }

    .reid .query img { width:200px; height:400px; object-fit:contain; background:#222; display:block }
    .reid .query a { position:absolute; left:0; top:570px; font-size:14px; color:inherit; text-decoration:underline }
    .reid em { font-style:normal; font-weight:400; margin:0 6px; min-width:0; overflow:hidden; white-space:nowrap;
               text-overflow:ellipsis }

    /* A merge question has another colour, so that nobody takes it for a crop. */
    .reid:has(.lineup) { --accent:#d97706; --tint:#d9770633; --line:#d9770688 }
    .reid .lineup { display:grid; grid-template-columns:repeat(2,minmax(0,1fr)); gap:2px; padding:2px;
                    border:2px solid var(--accent); border-radius:6px }
    .reid .lineup b { grid-column:1/-1; display:flex; font-size:16px; padding:0 2px }
    .reid .strip { display:grid; grid-template-columns:repeat(2,minmax(0,1fr)); gap:2px }
    .reid .query :is(.lineup, .strip) img { width:100%; height:auto; aspect-ratio:1/2 }
    .reid:has(.lineup) .pager .lsf-choices { display:none }
    .reid:has(.lineup) .pager { justify-content:flex-start; gap:0 }
    .reid:has(.lineup) .pager :is(h3, h4) { font-size:16px; line-height:28px; font-weight:600 }

    .reid .pager { display:flex; align-items:center; justify-content:space-between; gap:12px; margin-bottom:6px }
    .reid .pager :is(h3, h4) { font-size:14px; line-height:18px; font-weight:400; margin:0 !important; color:inherit }
    .reid .pager .lsf-choices { display:flex; flex-wrap:nowrap; white-space:nowrap; gap:2px }
    .reid .pager .lsf-choice { margin:0; border-bottom:3px solid transparent }
    .reid .pager .lsf-choice:has(input:checked),
    .reid .pager:not(:has(input:checked)) .lsf-choice:first-child { border-color:var(--accent) }

    .reid .answers .lsf-choices { display:grid; grid-template-columns:repeat(4,minmax(0,1fr));
                                  grid-template-rows:repeat(6,minmax(92px,auto)); gap:6px }
    .reid .answers .lsf-choice { margin:0; border:2px solid var(--line); border-radius:6px }
    .reid .answers .lsf-choice__item { padding:0; width:100%; height:100% }
    .reid .answers label { width:100%; height:100%; margin:0; padding:2px; align-items:center; font-size:16px }
    .reid .answers label span:has(.card, .plain) { display:block; width:100%; padding:0 }
    .reid .plain { display:flex; align-items:center; padding:0 12px }
    .reid .plain small { display:block; font-size:12px; font-weight:400 }
    .reid .card { display:grid; grid-template-columns:repeat(3,minmax(0,1fr)); gap:2px; font-size:13px; line-height:20px }
    .reid .card b { grid-column:1/-1; display:flex; align-items:center; padding:0 2px; white-space:nowrap }
    .reid .card img { width:100%; aspect-ratio:1/2; object-fit:contain }
    .reid .answers .lsf-choice:has(.card) { grid-row:span 2; display:none }
    .reid .answers .lsf-choice:has(.card) label { display:block }
    .reid .answers .lsf-choice:has(input[name="new"], input[name="different"]) { grid-area:5/3 }
    .reid .answers .lsf-choice:has(input[name="unusable"]) { grid-area:5/4 }
    .reid .answers .lsf-choice:has(input[name="unsure"]) { grid-area:6/3 }
    .reid .answers .lsf-choice:has(input[name="other"]) { grid-area:6/4 }

    /* Pressing the chosen answer's key clears it. The suggestion then stands, on screen and in the backend. */
    .reid .answers .lsf-choice:has(input:checked),
    .reid .answers:not(:has(input:checked)) .lsf-choice:has(.suggested) {
      border-color:var(--accent); box-shadow:0 0 0 2px var(--accent); background:var(--tint) }

    /* A chosen card from another page is parked under the crop, so the answer is never out of sight. */
    .reid .answers .lsf-choice:has(.card):has(input:checked),
    .reid .answers:not(:has(input:checked)) .lsf-choice:has(.card.suggested) {
      display:block; position:absolute; left:0; top:410px; width:200px }
    .reid:not(:has(.pager input:checked)) .answers .lsf-choice:has(.card.p1),
    .reid:has(input[name="p1"]:checked) .answers .lsf-choice:has(.card.p1),
    .reid:has(input[name="p2"]:checked) .answers .lsf-choice:has(.card.p2),
    .reid:has(input[name="p3"]:checked) .answers .lsf-choice:has(.card.p3),
    .reid:has(input[name="p4"]:checked) .answers .lsf-choice:has(.card.p4),
    .reid:has(input[name="p5"]:checked) .answers .lsf-choice:has(.card.p5) {
      display:block !important; position:static !important; width:auto !important }

    .reid .number { position:absolute; right:12px; bottom:32px; width:96px }
    .reid .number input { width:96px }
  </Style>
  <View style="display:none">
    <Image name="thumbnail" value="$image"/>
    <Choices name="suggested" toName="query" choice="single-radio" value="$suggested"/>
  </View>
  <View className="query">
    <HyperText name="query" value="$query" inline="true" selectionEnabled="false" clickableLinks="true"/>
  </View>
  <View>
    <View className="pager">
      <Choices name="page" toName="query" choice="single-radio" showInline="true" value="$pages"/>
      <Header value="$prompt"/>
    </View>
    <View className="answers">
      <Choices name="answer" toName="query" choice="single-radio" value="$answers"/>
    </View>
    <View className="number" visibleWhen="choice-selected" whenTagName="answer" whenChoiceValue="other">
      <Number name="number" hotkey="f19" toName="query" min="1" required="true" requiredMessage="Type the person's number"/>
    </View>
  </View>
</View>
