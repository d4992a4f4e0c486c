<View className="reid">
  <Style>
    /* No child combinator in here: the sanitizer escapes it. The lsf- names are Label Studio 1.23's. */
    .lsf-sidepanels:has(.reid) { padding:0 !important }
    .lsf-sidepanels:has(.reid) .lsf-sidepanels__wrapper { display:none }
    .lsf-sidepanels:has(.reid) .lsf-sidepanels__content { width:100% }
    .lsf-main-view__annotation:has(.reid) { padding:6px 12px }

    .reid { --accent:#2563eb; --tint:#2563eb30; --line:#8888; --paper:var(--color-neutral-background);
            color:var(--color-neutral-content); font-size:14px; line-height:20px; position:relative; isolation:isolate;
            height:calc(100vh - 160px); min-height:420px; display:grid; gap:6px 10px;
            grid-template:"anchor pager prompt" 28px "anchor cards cards" minmax(0,1fr) "search words words" 34px
                          "sends sends sends" auto / 12% auto minmax(0,1fr) }
    .lsf-root_mode_labelstream .reid { height:calc(100vh - 118px) }
    .reid:has(.merge, .lineup) { --accent:#b45309; --tint:#d9770638; --line:#d97706aa }
    .reid kbd { background:#3a3a3a; color:#fff; border:1px solid #888; border-radius:3px; padding:0 4px; margin-right:5px;
                font:600 12px/16px sans-serif; white-space:nowrap }
    .reid b { font-weight:600; white-space:nowrap }
    .reid i { font-style:normal; font-weight:400; margin-left:auto; padding-left:6px }
    .reid em { font-style:normal; font-weight:400; margin-left:5px; min-width:0; overflow:hidden; text-overflow:ellipsis }
    .reid small { font-size:12px; padding-left:2px }
    .reid img { width:100%; height:100%; min-height:0; object-fit:contain }
    .reid .views { display:grid; grid-auto-flow:column; grid-auto-columns:minmax(0,1fr); grid-auto-rows:minmax(0,1fr);
                   gap:2px; flex:1; min-height:0 }

    /* A hidden input cannot take the focus, which would switch the keys off. */
    .reid :is(sup, .ant-radio, .ant-checkbox), .reid label::after { display:none }
    .reid :is(.lsf-choices, .lsf-choice) { margin:0; min-width:0; min-height:0; line-height:20px }
    .reid :is(.lsf-choice__item, label) { display:flex; width:100%; height:100%; margin:0 !important; padding:0;
                                          color:inherit; font:inherit; align-items:center }
    .reid label span:not([class]) { display:contents }

    /* The anchor. */
    .reid .query, .reid .query div:not(.anchor, .prompt, .sends), .reid .query span:not([class]) { display:contents }
    .reid .anchor { grid-area:anchor; display:flex; flex-direction:column; min-height:0; padding:3px 3px 26px;
                    border:2px solid var(--line); border-radius:6px; background:var(--paper) }
    .reid .anchor b { display:flex; font-size:15px }
    .reid .anchor small { position:absolute; grid-area:anchor; left:5px; bottom:4px }
    .reid .anchor.merge { border-color:var(--accent); background:linear-gradient(var(--tint),var(--tint)) var(--paper) }
    .reid .anchor .views:has(img + img) { grid-auto-flow:row; grid-template-columns:repeat(2,minmax(0,1fr)) }
    .reid .anchor img:nth-child(n+5), .reid .card img:nth-of-type(n+4) { display:var(--more-views,none) }
    .reid .prompt { grid-area:prompt; align-self:center; text-align:right; white-space:nowrap; overflow:hidden }
    .reid .merge + .prompt { background:var(--accent); color:#fff; font-weight:600; padding:4px 10px; border-radius:4px;
                             text-align:center }
    .reid .query a { grid-area:search; align-self:center; color:inherit; text-decoration:underline }

    /* The pages. */
    .reid .pager { grid-area:pager }
    .reid .pager .lsf-choices { display:flex; height:100%; gap:14px; white-space:nowrap }
    .reid .pager .lsf-choice { width:auto; border-bottom:3px solid transparent }
    .reid .pager .lsf-choice:has(:checked),
    .reid .pager:not(:has(:checked)) .lsf-choice:first-child { border-color:var(--accent) }
    .reid .more { margin-left:6px; padding:2px 8px; border-radius:4px; background:#facc15; color:#111; font-weight:600 }
    .reid .lsf-choice:has(:checked) .more { display:none }
    .reid :is(.answers, .zooms) .lsf-choice:has(.card, .enlarge, .earlier, [name=closed]) { display:none }
    .reid:not(:has(.pager :checked)) .lsf-choice:has(.p1),
    .reid:has([name=p1]:checked) .lsf-choice:has(.p1),
    .reid:has([name=p2]:checked) .lsf-choice:has(.p2),
    .reid:has([name=p3]:checked) .lsf-choice:has(.p3),
    .reid:has([name=p4]:checked) .lsf-choice:has(.p4),
    .reid:has([name=p5]:checked) .lsf-choice:has(.p5) { display:block !important }

    /* The cards. */
    .reid :is(.answers, .zooms) { grid-area:cards; min-height:0 }
    .reid :is(.answers, .zooms) .lsf-choices { display:grid; height:100%; gap:6px;
                                               grid-template:repeat(2,minmax(0,1fr)) / repeat(5,minmax(0,1fr)) }
    .reid :is(.answers, .words) .lsf-choice { border:2px solid var(--line); border-radius:6px; background:var(--paper) }
    .reid .card { display:flex; flex-direction:column; width:100%; height:100%; padding:2px; font-size:13px }
    .reid .card b { display:flex; align-items:center }
    .reid .card .views { grid-template-columns:var(--view-columns,repeat(3,minmax(0,1fr))) }
    .reid :is(.answers, .words) .lsf-choice:has(:checked) { border-color:var(--accent); box-shadow:0 0 0 2px var(--accent);
      background:linear-gradient(var(--tint),var(--tint)) var(--paper) }
    .reid .answers .lsf-choice:has(:checked) .card b::after { content:"✓"; background:var(--accent); color:#fff;
                                                               border-radius:4px; padding:0 5px; margin-left:6px }

    /* Enlarging. The buttons lie over the cards, in a grid of their own. */
    .reid .zooms { pointer-events:none }
    .reid .zooms .lsf-choice { place-self:end; width:auto; margin:0 6px 4px; font-size:12px; pointer-events:auto; z-index:1 }
    .reid .zooms .lsf-choice:has([name=anchor]) { position:absolute; grid-area:anchor; right:0; bottom:0 }
    .reid:has([name^=z]:checked) { grid-template-columns:16% auto minmax(0,1fr) }
    .reid:has([name=anchor]:checked) .anchor { position:absolute; inset:0; grid-area:1/1/4/-1; z-index:6; padding:3px;
                                                 --more-views:block }
    .reid:has([name=anchor]:checked) .anchor .views { grid-auto-flow:column; grid-template-columns:none }
    .reid:has([name=z1]:checked) .lsf-choice:has(.z1), .reid:has([name=z2]:checked) .lsf-choice:has(.z2),
    .reid:has([name=z3]:checked) .lsf-choice:has(.z3), .reid:has([name=z4]:checked) .lsf-choice:has(.z4),
    .reid:has([name=z5]:checked) .lsf-choice:has(.z5), .reid:has([name=z6]:checked) .lsf-choice:has(.z6),
    .reid:has([name=z7]:checked) .lsf-choice:has(.z7), .reid:has([name=z8]:checked) .lsf-choice:has(.z8),
    .reid:has([name=z9]:checked) .lsf-choice:has(.z9), .reid:has([name=z10]:checked) .lsf-choice:has(.z10) {
      position:absolute; inset:-2px; grid-area:1/2/3/-1; z-index:3; --more-views:block; --view-columns:none }
    .reid:has([name^=z]:checked, [name=anchor]:checked) .zooms .lsf-choice:has([name=closed]) {
      display:block; position:absolute; grid-area:prompt; top:4px; right:80px; z-index:7; font-size:14px }

    /* The buttons. While one is pressed, the cards lie under a veil that leads back to them. */
    .reid .words { grid-area:words; margin-right:260px }
    .reid .words .lsf-choices { display:flex; height:100%; gap:6px; white-space:nowrap }
    .reid .words .lsf-choice { flex:1 }
    .reid .words label { padding:0 8px }
    .reid .words .lsf-choice:has([name=ticks]) { display:none }
    .reid .words:has(:checked:not([name=ticks])) .lsf-choice:has([name=ticks]) {
      display:block; position:absolute; grid-area:cards; inset:-3px; z-index:2; border:0;
      background:color-mix(in srgb, var(--paper) 55%, transparent) }
    .reid .back { margin:auto; padding:6px 12px; border:2px solid var(--line); border-radius:6px; background:var(--paper) }

    /* What Submit sends. The task's own HTML has the rules that list its ticked cards. */
    .reid .sends { grid-area:sends; display:flex; align-items:center; gap:4px 8px; min-height:34px; padding:4px 10px;
                   border-radius:6px; background:var(--accent); color:#fff; font-size:16px; white-space:nowrap }
    .reid :where(.sends b, .sends u) { display:none }
    .reid .sends u { max-width:240px; padding:0 6px; border-radius:4px; background:#fff; color:#111; text-decoration:none }
    .reid .if-ticks { flex-wrap:wrap; gap:2px 6px }
    .reid:not(:has(.words :checked:not([name=ticks]))) { --by-ticks:flex }
    .reid:not(:has(.answers :checked)) .if-none,
    .reid:has([name*=":"]:checked) .if-ticks,
    .reid:has(.answers [name=unsure]:checked):not(:has([name*=":"]:checked)) .if-unsure,
    .reid:has(.answers [name=unusable]:checked):not(:has([name*=":"]:checked)) .if-unusable { display:var(--by-ticks,none) }
    .reid:has(.words [name=new]:checked) .if-none,
    .reid:has(.words [name=unsure]:checked) .if-unsure,
    .reid:has(.words [name=unusable]:checked) .if-unusable { display:flex !important }

    /* A person by number. Only a Filter can take the focus by a key, so an unseen one stands a Tab before the field.
       The backend's stylesheet (web/person_lookup.py) says who has the number. */
    .reid .number { grid-area:words; justify-self:end; width:254px; display:flex; align-items:center; white-space:nowrap }
    .reid .number .ant-input { position:absolute; width:1px; opacity:0; pointer-events:none }
    .reid .number .lsf-number::before { content:"O"; background:#3a3a3a; color:#fff; border:1px solid #888;
      border-radius:3px; padding:0 4px; margin-right:5px; font:600 12px/16px sans-serif }
    .reid .number .lsf-number::after { content:"Person by number"; margin-right:8px }
    .reid .number [type=number] { order:1; width:96px; height:32px; min-height:0 }
    .reid .who { display:none; position:absolute; inset:-3px; grid-area:1/2/3/-1; z-index:5; background:var(--paper) }
    .reid .who::before { position:absolute; inset:3px; border:2px solid var(--accent); border-radius:6px;
      content:""; padding:32px 6px 6px; background:center/contain no-repeat content-box }
    .reid .who::after { position:absolute; top:10px; left:14px;
      content:"To go back to the cards, make the number 0: press O, Tab, 0, Tab." }
    .reid .who-is { display:none; position:absolute; inset:0; grid-area:sends; z-index:5 }
    .reid .who-is::before { display:flex; align-items:center; height:100%; padding:0 10px; border-radius:6px; color:#fff;
      font-size:16px; font-weight:600; white-space:nowrap; overflow:hidden; background:var(--bar,#b91c1c);
      content:var(--verdict,var(--otherwise,"Submit sends this number unchecked: the backend has not said who it is.")) }
    .reid .number:is(:focus-within, :has([type=number]:not([value=""], [value="0"]))) :is(.who, .who-is) { display:block }
    .reid:has([type=number]:not([value=""], [value="0"])) .words { visibility:hidden }
    .reid .number:focus-within .who::before { background:none !important }
    .reid .number:focus-within .who-is::before { background:#3a3a3a !important;
      content:"Type the person's number, then press Tab to see who that is." !important }
    .reid .number:has(.ant-input:focus) .who-is::before { content:"Press Tab, then type the person's number." !important }
    /* The first click leaves the field, so that the person is seen before the answer is sent. */
    body:has(.reid .number:focus-within) .lsf-controls { pointer-events:none }

    /* A task that was answered on the screen of workspace format 1 keeps that screen's HTML. */
    .reid:not(:has(.anchor))::after { grid-area:sends; padding:7px 10px; border-radius:6px; background:#3a3a3a; color:#fff;
      content:"This task is from an earlier screen. To change its answer, untick the old one and tick the new one." }
    .reid:not(:has(.anchor)) .query { display:block; grid-area:anchor; overflow:hidden }
    .reid:not(:has(.anchor)) .query img { height:auto }
    .reid:not(:has(.anchor, [name=other]:checked)) .number { display:none }
    .reid :is(.strip, .lineup) { display:grid; grid-template-columns:1fr 1fr }
    .reid .card:not(:has(.views)) { display:grid; grid-template:auto minmax(0,1fr) / repeat(3,minmax(0,1fr)) }
    .reid :is(.card, .lineup) b { grid-column:1/-1 }
    .reid .plain { display:flex; align-items:center; width:100%; padding:6px }
    .reid .plain small { display:none }
    .reid .answers:not(:has(:checked)) .lsf-choice:has(.suggested) { box-shadow:0 0 0 3px var(--accent) }
  </Style>
  <View style="display:none">
    <!-- For the task list's thumbnails. Its tools would take keys from the cards. -->
    <Image name="thumbnail" value="$image" zoomControl="false" selectionControl="false"/>
    <TextArea name="receipt" toName="query" value="$receipt"/>
    <!-- Label Studio refuses a config that lacks a control of an existing annotation, such as this one of format 1. -->
    <Choices name="suggested" toName="query" choice="single-radio" value="$suggested"/>
  </View>
  <View className="pager">
    <Choices name="page" toName="query" choice="single-radio" value="$pages"/>
  </View>
  <View className="answers">
    <Choices name="answer" toName="query" choice="multiple" value="$answers"/>
  </View>
  <!-- A task of format 1 has no data for the next two, and Submit fails on a control without a child. -->
  <View className="zooms">
    <Choices name="zoom" toName="query" choice="single-radio" value="$zooms"><View style="display:none"/></Choices>
  </View>
  <View className="words">
    <Choices name="instead" toName="query" choice="single-radio" value="$instead"><View style="display:none"/></Choices>
  </View>
  <View className="number">
    <Filter name="to_number" toName="instead" hotkey="o" minlength="999" placeholder="Press Tab"/>
    <Number name="number" toName="query" hotkey="f19"/>
    <View className="who"/>
    <View className="who-is"/>
  </View>
  <View className="query">
    <HyperText name="query" value="$query" inline="true" selectionEnabled="false" clickableLinks="true"/>
  </View>
</View>
