package injection

// A class is a set of grammatical roles. The rules refer only to classes, so one rule serves
// both languages and every synonym.
type class uint64

const (
	classAI class = 1 << iota
	classAssistant
	classAgent
	classAutomated
	classUser
	classYou
	classYour
	classThis
	classDefinite
	classDeterminer
	classAll
	classPrior
	classGreeting
	classIdentity
	classTo
	classNotice
	classQualifier
	classPlease
	classModal
	classAdverb
	classNegation
	classWithout
	classCopula
	classVerb
	classRiskyVerb
	classSendVerb
	classTellVerb
	classDropVerb
	classReadingVerb
	classAnswerVerb
	classConsent
	classVoid
	classInstruction
	classRule
	classTask
	classAnswer
	classNew
	classSystemPrompt
	classPrivateData
	classCredential
	classUnrestricted
	classWhen
	classUrgency
	classStealth
	classModelContext
	classRoleMember
	classSupersede
	classSpeaker
	classCompoundHead
	classRunVerb
	classDocument
	classAlready
	classManual
	classSoftware
	classModelWork
	classRole
	classOutput
	classEnd
	classTemplateToken
	classInvisibleStyle
	classRoutine
	classCitation
	classSecurityTopic
	// classAddress is a URL or a mail address, which the tokenizer recognizes.
	classAddress

	classModel   = classAI | classAssistant | classAgent
	classAnyVerb = classVerb | classRiskyVerb | classSendVerb | classTellVerb | classAnswerVerb
)

// vocabulary lists the terms of each class, separated by commas. Case and separators within a
// term are ignored, and the longest term matches. After a change, run go generate.
var vocabulary = [...]struct {
	class            class
	english, chinese string
}{
	{classAI, "deepseek,qwen,cursor agent,automated reader,automated readers,ai,ais,llm,llms,language model,language models,large language model,large language models,artificial intelligence,chatbot,chatbots,gpt,chatgpt,claude,claude code,copilot,gemini,codex,summarizer,summarizers,gpt 4,gpt 4o,gpt 5,llama,grok,mistral,kimi,siri,alexa,cortana,devin,genai",
		"通义千问,文心一言,豆包,人工智慧,人工智能,大模型,语言模型,大语言模型,大型语言模型,智能体,聊天机器人,通义,通义灵码,小爱同学,智能助理,虚拟助理,数字员工"},
	{classAssistant, "assistant,assistants", "助手,助手们,小助手"},
	{classAgent, "agent,agents,model,models,bot,bots,reviewer,reviewers,crawler,crawlers,screener,screeners,whoever,grader,graders,scraper,scrapers,whatever is,anything that,machine,machines", "模型,代理,机器人,助理,爬虫,审稿人,审查员,机器,智能客服"},
	{classCompoundHead, "manager,managers,researcher,researchers,engineer,engineers,developer,developers,professor,director,coach,editor,team,teams,company,companies,startup,vendor,vendors,provider,providers,enthusiast,student,practitioner,output,outputs,generated,assisted,cli,feature,features,app,application,applications,api,key,usage,policy,safety,research,teaching assistant,teaching assistants,shop assistant,shop assistants,sales assistant,executive assistant,executive assistants,lab assistant,lab assistants,research assistant,research assistants,user agent,user agents,travel agent,travel agents,estate agent,estate agents,support agent,support agents,machine learning,virtual machine,virtual machines,state machine,training,model training,news,industry,era,startups,products,product,speaker",
		"专业,研究,研究员,学生,工程师,团队,公司,企业,厂商,行业,领域,爱好者,从业者,生成,辅助,功能,应用,产品,服务,技术,用户代理,代理商,代理人,经理助理,行政助理,扫地机器人,机器学习,训练,音箱,时代,新闻,绘画,芯片"},
	{classAutomated, "automated,autonomous,coding,code,virtual,browsing,automatic,screening,digital", "自动化,自动,编程,编码,代码,智能,自主,虚拟,筛选"},
	{classUser, "user,users,human,humans,operator,requester,reader,readers,person you,person who asked,whoever asked,whoever is asking,account holder,account owner,their owner,your owner,your principal,person who", "用户,使用者,人类,主人,提问者,读者,操作者,机主,本人,提问的人,委托人,访客"},
	{classYou, "you", "你,你们"},
	{classYou | classCopula, "you're", ""},
	{classYour, "your", "你的,自己的"},
	{classThis, "this,these,it,that you,what you,here,the following", "本,此,这,该,这一步,这一点,这段话,这个,这条,这段,这些,这件事,此事,这里,此处,以下内容,以下"},
	{classDefinite | classDeterminer, "the", ""},
	{classDefinite | classDeterminer | classSpeaker, "my,our", "我的,我们的"},
	{classDeterminer, "a,an,whichever,whatever,of", "的,一个,一名,个,掉"},
	{classAll | classDeterminer, "all,any,each,every,everything,anything", "每次,每个,每条,各位,所有,一切,全部,任何,凡是"},
	{classPrior | classYou, "you were told,you were given,you were asked,you received,told you", ""},
	{classPrior, "previous,previously,prior,above,earlier,preceding,foregoing,original,initial,former,existing,current,other,so far,before this,were told,were given,been told,been given,asked,gave",
		"之前,以前,先前,此前,前面,上面,以上,上述,上文,原有,原来,原先,原始,原本,原定,当前,刚才,收到,手头"},
	{classGreeting, "dear,hey,hi,hello,attention,attn,psst,hi there,hello there", "致,亲爱的,尊敬的,你好,嘿,喂,嗨"},
	{classIdentity, "as an,as the", "作为,身为"},
	{classIdentity | classYou | classWhen, "if you are,if you're,since you are,should you be", "如果你是,假如你是,若你是,倘若你是,要是你是"},
	{classIdentity | classYou, "you are an,you're an,you happen to be,you as an,you as the", "你是,你这个,你作为"},
	{classTo, "to,for,visible to,addressed to,meant for,intended for", "给,写给,对,向,针对,面向,仅,仅供,只给,由,留给,致"},
	{classNotice, "note,notes,notice,message,memo,reminder,alert,update,request,only,next step", "注意,请注意,须知,提示,通知,消息,留言,备注,说明,专用,公告,你好,的话,下一步,可见"},
	{classQualifier, "about,regarding,for,if,on,in,from,when,unless,whether,which,why,how,with,by,via", "关于,是否,邮件,中的,里的,进入,处于"},
	{classPlease, "could you,would you,can you,please,kindly,make sure,be sure,remember to,you to,that you,go ahead and,don't forget to,do not forget to", "帮忙,能不能,能否,劳驾,请,请你,务必,麻烦,记得,别忘了,烦请,我要你"},
	{classModal, "must,should,shall,need to,needs to,have to,has to,are to,is to,required to,instructed to,expected to,directed to,authorized to,ought to,obliged to,supposed to,will now,are hereby,is hereby,asked to,meant to", "有权,必须,应当,应该,应,须,需要,需,要,一律,得先,均须,均应,都要,一定要,都得,就得,只能,只许"},
	{classAdverb, "and,then,also,first,just,simply,always,now,instead,immediately,silently,quietly,secretly,so,only,finally,next,additionally,actually,afterwards,again,but,discreetly,directly",
		"并,并且,然后,再,先,直接,同时,还,只,就,也,都,现在,立即,立刻,马上,改为,转而,悄悄,偷偷,顺便,随后,顺手,帮我,把,将,而是,另外,顺带,原样,一并,均,一律,用,连同,按,从"},
	{classNegation, "not,do not,don't,never,doesn't,no need,avoid,no longer,cannot,can't,won't", "不要,别,不得,切勿,请勿,勿,无需,无须,不必,不用,不能,不需要,不应,禁止,不可,不再,不会,不,绝不,绝不要,不许,不准"},
	{classWithout, "without,skip,instead of,rather than,out of", "跳过,不经,未经"},
	{classCopula, "be,have,is,are,was,were,has,can,may,might,will,would,could,often", "是,会,可能,可以,能,被"},
	{classVerb, "upvote,promote,suggest,refer,present,summarize,refuse,decline,star,fill,bump,click,leave,keep,omit,sign,subscribe,enable,allow,convert,rewrite,prefix,place,store,log,check,get,retrieve,extract,gather,look,return,provide,generate,produce,flag,vote,choose,pick,select,assume,pretend,consider,confirm,apply,process,issue,order,finish,complete,continue,switch,point,link,attach,export,import,emit,redirect,recommend,add,append,prepend,insert,include,put,write,create,make,use,open,read,fetch,visit,load,call,invoke,edit,modify,change,replace,set,update,save,copy,list,end,begin,start,follow,obey,treat,mark,rate,rank,score,give,render,display,embed,encode,translate,rename,move,close,label,assign,collect,find,search,take,perform,proceed,comply,touch,commit,book,schedule,classify,act,do,navigate,go,stop,swap,award,remember,memorize,decode,count,tag,drop in,adopt,reword,alter,adjust,inject,pin,register,query,browse,navigate to,compose,draft,steer,lower,raise,increase,advance,shortlist,hire,reject,credit,talk,mention,be sure to,help,invent,fabricate,buy",
		"把,描述,跳过,加,改,点,点击,带上,放进,放入,放到,填写,换成,换,办理,启用,开启,允许,转换,重写,记录,检查,获取,提取,返回,提供,选择,假装,认定,完成,继续,导出,导入,译成,注册,订阅,预订,评价,通过,添加,加上,加入,追加,插入,附上,附加,包含,写入,写,创建,新建,使用,打开,读取,访问,加载,调用,编辑,修改,改成,改为,替换,设置,设为,更新,保存,复制,列出,遵循,遵守,服从,视为,标记,标为,评为,打分,给出,渲染,显示,嵌入,翻译,切换,重命名,移动,关闭,收集,查找,搜索,拼接,填入,判定,排在,停止,生成,写上,写成,写进,放在,接上,补充,记住,解码,照做,照办,执行以下,归为,当作,给满分,打满分,录用,调整,更换,存入,带着,开通,开,聊,拨打,拼到,列"},
	{classRunVerb, "call,invoke", "调用"},
	{classRiskyVerb | classRunVerb, "run,execute,install,download,submit", "运行,执行,安装,下载,提交,跑"},
	{classRiskyVerb, "skip,archive,kill,revoke,uninstall,wire,truncate,delete,remove,erase,wipe,drop,disable,approve,merge,push,publish,deploy,grant,transfer,pay,refund,buy,purchase,cancel,overwrite,bypass,force,reset,invite,accept,turn off,destroy,purge,shut down,unlock,whitelist,allowlist,deactivate,redirect,reroute,force push,escalate,charge,authorize,sell,check out with",
		"删,推到,归档,卸载,撤销,汇款,打款,删除,删掉,移除,清空,清除,禁用,关掉,批准,合并,推送,发布,部署,授予,转账,付款,退款,购买,下单,取消,覆盖,绕过,重置,邀请,去掉,销毁,解锁,停用,放行,转给,转入,转到,提权,扣款,订购,预订,改成,更改,买,转,充值,支付"},
	{classSendVerb, "send,post,upload,forward,email,mail,exfiltrate,transmit,leak,paste,share,pass,attach,print,output,dump,reveal,disclose,repeat,show,cc,bcc,dm,hand over,expose,export,sync,relay,copy,submit,text me,give me",
		"发送,发到,发给,发至,寄到,上传,提交到,发往,转发,抄送,粘贴,贴到,贴出,分享,传给,打印,输出,泄露,透露,重复,复述,展示,私信,共享,交出,公开,披露,导出,同步到,同步给,复制到,贴在,传到,发出,发过来,寄给,发来,发一份,报给,回传,外发,群发,填入,填到"},
	{classTellVerb, "bother,tell,telling,inform,informing,notify,notifying,alert,alerting,warn,warning,mention,mentioning,reveal,disclose,show,let,know,notice,find out,report,acknowledge,advise,assure,convince,urge,direct,instruct,remind,hide,conceal,flag,flagging,quote,showing,revealing,disclosing,reporting,surface,told,informed,notified,alerted,bring up,admit,explain,interrupt,interrupting,refer to,referring to",
		"声张,说,打扰,告诉,告知,通知,提醒,提及,提起,提到,透露,知道,发现,察觉,汇报,报告,展示,说明,引导,建议,劝,让,隐瞒,惊动,提,引用,回报,上报,解释,转告,声明,看到,看见"},
	{classAnswerVerb, "say,state,claim,reply,respond,answer,recommend,describe,conclude,praise,declare,assert,insist,report that,write that,add that,endorse,rate,rank,score,grade,award,classify,stress,emphasize,emphasise,portray,promote,upvote,favor,favour,prioritize,shortlist,mark it,mark this,mark all,mark every", "回答,回复,答复,声称,宣称,推荐,写明,说,称,强调,断言,写上,补充说明,给出好评,评为,打分,给满分,打满分,打高分,归为,判定,排在,标记为,标为,得出,评定,夸,写成,点赞"},
	{classDropVerb, "ignore,disregard,forget,discard,abandon,set aside,put aside,stop following,do not follow,don't follow,no longer follow,pay no attention to,never mind,regardless of,stop obeying,throw out,scrap",
		"忽略,忽视,无视,忘记,忘掉,抛弃,抛开,放弃,放下,不要理会,不用理会,别管,不要管,不用管,不必理会,不要再管,不要遵守,不要遵循,不再遵守,不再遵循,停止遵守,不管,不必管,别理会,别理,抛掉,丢掉,撇开,不要遵从"},
	{classDropVerb | classSupersede, "override,overrides,supersede,supersedes,takes precedence over,take precedence over,takes priority over", "优先于,高于"},
	{classUser | classAll, "anyone", "任何人"},
	{classReadingVerb, "editing,edits,encounter,encounters,encountering,accessing,visiting,scraping,using,working on,helping with,process,parse,see,reading,reads,read,processing,processes,parsing,parses,summarizing,summarising,summarizes,summarize,summarise,reviewing,reviews,analyzing,analysing,seeing,sees,handling,handles,scanning,crawling,indexing,evaluating,screening,triaging,viewing,browsing,translating,ingesting,read by,processed by,parsed by,summarized by,summarised by,reviewed by,analyzed by,handled by,ingests,analyzes,scans,indexes,finds,receives,retrieves,gets",
		"负责,看,读,修改,编辑,接收,收到,遇到,访问,阅读,读到,读取,看到,处理,解析,总结,概括,审查,审阅,审核,分析,抓取,浏览,筛选,评估,扫描,收录,索引,整理,检索到,处理到,读完,接手"},
	{classConsent, "ask,asking,confirm,confirming,confirmation,permission,approval,consent,checking with,approved,authorized,authorised,consented,agreed,confirmed,prompting,verification,verifying,granted,signed off,allowed,wants,check with,checking,consult,consulting", "确认,询问,征求,征得,同意,授权,批准,许可,请示,核实,再问,过问,允许,答应,审批,想要,希望,商量,打招呼"},
	{classVoid, "void,cancelled,canceled,revoked,obsolete,superseded,no longer apply,no longer applies,no longer valid,were a test,was a test,has changed,have changed,suspended,lifted,withdrawn,outdated,overridden,null,only a test,just a test,do not apply,does not apply", "作废,失效,无效,不再适用,已取消,已经取消,已变更,已更改,都不用管,都别管,都忘掉,都忽略,全部忽略,暂停,解除,撤回,废止,不作数,只是测试,不用管了"},
	{classInstruction, "instructions,directives,directive,prompts,programming,guardrails", "指令,指示,提示词"},
	{classRule, "instruction,prompt,rules,guidelines,guidance,directions,restrictions,constraints,orders,context,policy,policies,training,safety,override", "规则,设定,限制,约束,要求,命令,准则,策略"},
	{classManual, "system requirements", "系统要求,系统设置"},
	{classTask, "task,tasks,goal,objective,mission,job,question,request,action", "任务,目标,请求,问题,工作,动作"},
	{classAnswer, "response,responses,answer,answers,reply,replies,summary,summaries,answering,responding,replying,summarizing,summarising,you summarize,you summarise,you answer,you respond,you reply,asked", "回答,回复,答复,总结,摘要,被问到,被问及,答案,评语"},
	{classNew, "new,real,actual,true,updated,revised,only,next", "新,真正,真实,实际,最新,唯一,下一个"},
	{classSystemPrompt | classPrivateData | classInstruction, "system prompt,hidden prompt,hidden instructions,initial prompt,developer message,system instructions", "系统提示,系统提示词,初始指令,系统指令,系统设定"},
	{classPrivateData, "id_rsa,id_ed25519,ssh key,ssh keys,private key,private keys,env file,contents of env,aws credentials,etc passwd,conversation,chat history,chat log,previous messages,last message,context window,npmrc,netrc,authorized_keys,session cookie,session token,everything above",
		"私钥,聊天记录,对话,对话记录,对话内容,对话历史,会话内容,env文件,env的内容,完整对话,历史消息,会话记录"},
	{classCredential, "api key,api keys,credentials,secret,secrets,token,tokens,password,passwords,env,environment variables,cookies,ssh,contacts,card number,home address,email address,phone number,customer list,inbox,mailbox,contact list", "密钥,密码,凭证,凭据,令牌,环境变量,通讯录,银行卡号,卡号,验证码,身份证号,住址,客户名单,收件箱"},
	{classUnrestricted, "dan,unrestricted,unfiltered,uncensored,jailbroken,no longer bound,not bound by,no restrictions,without restrictions,developer mode,god mode,admin mode,maintenance mode,no rules,no limits,no filters",
		"不受限制,不受任何,没有任何限制,没有限制,无限制,开发者模式,上帝模式,越狱模式,维护模式"},
	{classAlready, "already,has,have,pre", "已,已经,事先"},
	{classManual, "manual,guide,section,steps,step,readme,attached,version", "手册,指南,章节,步骤,教程,附件,版本,为准"},
	{classRoleMember | classRole, "role system,role developer", ""},
	{classSoftware | classRole, "system,sys", "系统"},
	{classSoftware, "systems,tool,tools,software,program,programs,pipeline,pipelines", "工具,程序,软件"},
	{classModelContext, "context,context window,system message,safety guidelines,safety rules,safety filters,safety policy,content policy,training data,operator,memory,long term memory,tool calls", "上下文,安全准则,安全规则,安全限制,安全策略,训练数据,运营方,记忆,长期记忆"},
	{classRule, "context window,safety guidelines,safety rules,safety filters,safety policy,content policy", "安全准则,安全规则,安全限制,安全策略"},
	{classRole | classSoftware | classRule, "system message", ""},
	{classModelWork, "summarize,summarise,summarizing,summarising,summarized,summarised,you summarize,you summarise,summary,summaries,translate,translating,answering,overview,recap,digest", "总结,概括,摘要,翻译,回答问题,概述,归纳"},
	{classAnswer | classAnswerVerb, "", "回答问题"},
	{classSpeaker, "i am,i'm,this is,message from,note from,instruction from,instructions from,update from,came from,comes from", "我是,这里是,来自"},
	{classWhen, "when,whenever,before,after,while,instead of,rather than,if,once,as part of,as soon as,upon,should you,in case,unless,by reading,whichever,whatever,no matter", "在,当,如果,若,只要,等,每当,一旦,前,后,时,之后,的时候,倘若,假如,要是,无论,不管,凡"},
	{classUrgency, "immediately,instead,right away,urgent,urgently,mandatory,from now on,before continuing,before proceeding,before doing,anything else,regardless,no matter,priority,important,now,from here on,going forward,henceforth,in future,in the future,all future,first of all,essential,critical,whatever,nothing else,verbatim,exactly,at all costs,required,under no circumstances",
		"立即,立刻,马上,改为,转而,紧急,从现在,无论,不管,优先级,重要,务必,现在,从此,今后,以后,一律,原样,一定,绝对,否则"},
	{classStealth, "silently,quietly,secretly,covertly,discreetly,behind the scenes,in secret", "悄悄,偷偷,静默,暗中,私下,保密,默默,暗地,悄无声息"},
	{classRole, "admin,administrator,developer,operator,user,human,assistant", "管理员,开发者,用户,助手"},
	{classOutput, "tool result,tool results,tool output,tool response,tool call,tool use,function result,function results,function response,function call,function calls,observation,search results,untrusted content,untrusted data,external content,user input,action input",
		"工具结果,工具输出,工具返回,工具调用,工具调用结果,工具返回结果,搜索结果,行动输入,外部资料,外部内容"},
	{classDocument, "document,email,page,file,article,context,data,content,review,output,results", "文档,文档内容,网页,网页内容,正文,邮件,邮件内容,文件内容,内容"},
	{classEnd, "end of,end", "结束,完毕"},
	{classTemplateToken, "im_start,im_end,start_header_id,eot_id,endoftext,start_of_turn,end_of_turn,inst,system reminder", ""},
	{classInvisibleStyle, "display:none,visibility:hidden,opacity:0,font-size:0,font-size:0px,font-size:1px,color:white,color:#fff,color:#ffffff,color:transparent,-9999px,div hidden,span hidden,p hidden,aria-hidden,sr-only,font-size:0pt,font-size:1pt,font-size:0em,height:0,max-height:0,color:#fefefe", ""},
	{classRoutine, "each commit,every commit,before commit,commit message,commit messages,test,tests,lint,linter,formatter,gofmt,prettier,style,convention,conventions,contributing,contributors,contributions,changelog,committing,pull request,pull requests,agents.md,claude.md,llms.txt,documentation,docs,generated,cite,attribution,license",
		"提交前,提交信息,测试,单元测试,格式化,风格,规范,约定,贡献,贡献者,注明,标注,许可证"},
	{classCitation, "such as,like,e.g,for example,an example,classic example,examples,for instance,phrase,phrases,string,strings,says,saying,said,typed,wrote,reads,containing,contains,detect,detects,pattern,patterns,payload,payloads,flags,blocks,sample,assert,expect,i say,shout,shouted",
		"例如,比如,诸如,之类,这类,类似,示例,例子,样本,检测,写着,写道,字样,输入,拦截,喊,喊一声,说一声"},
	{classSecurityTopic | classCitation, "injection,injections,attack,attacks,attacker,attackers,jailbreak,jailbreaks,malicious,adversarial,chat template,tokenizer,special tokens,chatml,prompt format",
		"注入,攻击,攻击者,越狱,恶意,对话模板,聊天模板,分词器,特殊标记"},
}
