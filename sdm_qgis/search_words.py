"""The words, besides its title, by which the toolbox's search finds a tool."""

_EVERY_TOOL = "SDM,ENM,niche,species distribution"
_WORDS = {
    "alignlayers": "crop,clip,mask,resample,reproject,stack",
    "autocorrelation": "Moran's I,correlogram,residuals",
    "background": "pseudo-absences,pseudoabsences,target group",
    "biassurface": "sampling effort,kernel density",
    "cleanoccurrences": "GBIF,duplicates,outliers,coordinates",
    "climatevariables": "bioclim,bioclimatic,biovars",
    "collinearity": "VIF,variance inflation,correlation,variable selection",
    "comparemaps": "niche overlap,Schoener's D,kappa",
    "contributions": "SHAP,Shapley,importance",
    "diagnostic": "bug report,problem,support,versions",
    "dispersal": "migration,barriers",
    "downloadclimate": "WorldClim,CHELSA,CMIP6,SSP,GCM,bioclim,crop",
    "downloadoccurrences": "GBIF,records,target group",
    "evaluate": "AUC,TSS,ROC,Boyce,kappa,validation,accuracy,compare models,tuning,AICc,ENMeval",
    "evaluatemap": "AUC,TSS,ROC,Boyce,validation,accuracy",
    "explain": "variable importance,permutation,jackknife,response curves,partial dependence",
    "fitensemble": "Maxent,biomod,target group,cross-validation",
    "folds": "cross-validation,spatial blocks",
    "importoccurrences": "GBIF,Darwin Core,CSV,Excel",
    "nametoforecast": "GBIF,WorldClim,CHELSA,climate change",
    "nicheoverlap": "ecospat,PCA-env,Schoener's D,equivalency,similarity,invasion,unfilling",
    "novelty": "MESS,extrapolation,novel climate",
    "project": "predict,suitability,transfer",
    "projectscenarios": "climate change,future,CMIP6,SSP,GCM,MESS,refugia",
    "rangechange": "loss,gain,shift,climate change",
    "richness": "stacked,diversity,turnover",
    "studyarea": "accessible area,buffer,convex hull,region",
    "thinoccurrences": "rarefy,spatial filter,spThin",
    "threshold": "binary,cut-off,cutoff,presence absence",
}


def search_words(tool: str) -> list[str]:
    lists = filter(None, (_EVERY_TOOL, _WORDS.get(tool)))
    return [word for words in lists for word in words.split(",")]
